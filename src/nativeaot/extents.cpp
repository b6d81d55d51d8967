// What the bytes of a NativeAOT program are for.

#include "image/extents.h"

#include <set>

#include "image/code_map.h"
#include "nativeaot/image.h"
#include "nativeaot/method_record.h"

namespace aotscope::nativeaot {
namespace {

using enum ExtentKind;

ExtentKind kind_of(SectionId id) {
  constexpr uint32_t first_blob = 300;  // those before it are the runtime's own data
  constexpr std::pair<uint32_t, ExtentKind> kinds[] = {
      {313, metadata},   {324, resources},  {325, resources}, {326, debug_info},
      {327, debug_info}, {328, debug_info}, {329, debug_info}};
  const auto number = static_cast<uint32_t>(id);
  for (const auto& [known, kind] : kinds) {
    if (known == number) return kind;
  }
  if (section_name(id) == "unknown") return unexplained;
  return number < first_blob ? data : lookup_tables;
}

}  // namespace

void NativeAotImage::list_extents(FileExtents& out) const {
  const auto attempt = [&](const auto& step) {
    environment_.diagnostics.attempt(input_.path, step);
  };
  out.file = input_.bytes;
  attempt([&] {
    fragments_.for_each([&](const Fragment& fragment) {
      attempt([&] {
        const MethodRecord record(*executable_, fragment.record);
        const ExtentOwner owner{.method = code_map().find(fragment.start)};
        const Bytes bytes = bytes_from(fragment.record);
        if (!record.is_body()) return out.add_start(bytes, unwind, "method records", owner);
        out.add(bytes.slice(0, bytes.size() - record.gc_info().size()), unwind, "method records",
                owner);
        out.add_start(record.gc_info(), gc_info, "GC info", owner);
      });
    });
  });
  for (const auto& [id, region] : module_->header().sections())
    out.add(bytes_from(region.address).clipped(0, region.size), kind_of(id), section_name(id));
  attempt([&] {
    std::visit([&](const auto& file) { add_container_extents(file, out); },
               executable_->container());
  });

  attempt([&] {
    std::set<uint32_t> seen;
    const auto add = [&](Handle type) {
      if (!seen.insert(type.offset).second) return;
      out.namespaces.push_back(metadata_.named_type(metadata_.generic_type_of(type)).name_space);
    };
    for (const Types::Mapped& type : types_.mapped()) add(type.handle);
    for (const Handle owner : method_names_.traced_owners()) add(owner);
  });
  out.assembly_of = [this](const Method& method) {
    std::optional<MethodName> name;
    environment_.diagnostics.attempt(input_.path,
                                     [&] { name = method_names_.find(method.address); });
    return name ? name->owner.assembly : std::string_view();
  };
}

}  // namespace aotscope::nativeaot
