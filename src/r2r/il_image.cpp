#include "r2r/il_image.h"

#include "clr/speller.h"
#include "debuginfo/native_symbols.h"
#include "r2r/describe.h"

namespace aotscope::r2r {
namespace {

std::string_view owner_of(const ImageFile& component) {
  return text_in(component.section(SectionId::owner_composite));
}

}  // namespace

IlImage::IlImage(Identity identity, std::shared_ptr<const clr::Assembly> assembly,
                 Environment environment)
    : Image(std::move(identity)),
      assembly_(std::move(assembly)),
      environment_(environment),
      symbols_(assembly_->input().path, assembly_->pe(), environment),
      source_map_(*this, [this](uint32_t) { return &symbols_; }) {}

IlImage::IlImage(std::shared_ptr<const clr::Assembly> assembly, Environment environment)
    : IlImage({.path = assembly->input().path,
               .kind = "il-only",
               .bytecode = Bytecode::il,
               .why_no_code = "is an IL-only assembly: it has no machine code"},
              assembly, environment) {}

IlImage::IlImage(ImageFile component)
    : IlImage({.path = component.input.path,
               .kind = "r2r-component",
               .cpu = component.platform.cpu,
               .os = component.platform.os,
               .format_version = component.header.version.text(),
               .bytecode = Bytecode::il,
               .why_no_code = format("is a component of a composite image: its code is in {}",
                                     owner_of(component))},
              component.assembly, component.environment) {
  component_.emplace(std::move(component));
}

void IlImage::describe(Row& out) const {
  if (!component_) return describe_assembly(*assembly_, environment_.diagnostics, out);
  out.add("owner", owner_of(*component_));
  describe_header(*component_, out);
  out.add("sections", section_rows(component_->header.directory));
}

BuildIds IlImage::build_ids() const { return build_ids_of(&assembly_->pe()); }

std::string_view IlImage::module_name(uint32_t) const {
  return assembly_->metadata().module_name();
}

Definitions IlImage::definitions() const { return definitions_in(*assembly_); }

void IlImage::spell_definition(uint32_t token, Text& out) const {
  clr::spell_method_definition(assembly_->metadata(), token, out);
}

}  // namespace aotscope::r2r
