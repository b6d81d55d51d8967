#include "nativeaot/image.h"

#include <algorithm>

#include "image/unwind_table.h"
#include "nativeaot/method_record.h"
#include "nativeaot/open.h"

namespace aotscope::nativeaot {
namespace {

Identity identify(const Input& input, const Module& module) {
  const ModuleHeader& header = module.header();
  return {.path = input.path,
          .kind = "nativeaot",
          .cpu = &cpu_of(module.arch()),
          .os = module.executable().os(),
          .format_version = format("{}.{}", header.major_version(), header.minor_version()),
          .preferred_base = module.executable().image_base()};
}

NativeSymbols::Container container_of(const Executable& executable) {
  return std::visit([](const auto& file) { return NativeSymbols::Container(&file); },
                    executable.container());
}

// The section may be cut off. Reading a name then fails, and all else still works.
Bytes metadata_of(const Module& module) {
  const Region region = module.header().section(SectionId::metadata);
  const Bytes stored = module.executable().memory().try_from(region.address);
  return stored.clipped(0, region.size).named("metadata");
}

}  // namespace

std::shared_ptr<const Image> open(const Input& input, Environment environment) {
  const auto open_as = [&](auto file) {
    return NativeAotImage::open(input, std::move(file), environment);
  };
  if (ElfFile::has_signature(input.bytes)) {
    ElfFile file(input.bytes);
    return file.is_core() ? nullptr : open_as(std::move(file));
  }
  if (MachOFile::has_signature(input.bytes)) {
    MachOFile file(input.bytes);
    return file.is_object() ? nullptr : open_as(std::move(file));
  }
  return PeFile::has_signature(input.bytes) ? open_as(PeFile(input.bytes)) : nullptr;
}

std::shared_ptr<const NativeAotImage> NativeAotImage::open(const Input& input,
                                                           Executable::Container container,
                                                           Environment environment) {
  auto executable = std::make_unique<Executable>(std::move(container));
  const std::optional<Rva> header = ModuleHeader::locate(*executable);
  if (!header) return nullptr;
  if (executable->arch() != Arch::x64 && executable->arch() != Arch::arm64) {
    throw_unusable("is a NativeAOT program, but not for x64 or arm64");
  }
  auto module = std::make_unique<Module>(*executable, *header);
  return std::make_shared<NativeAotImage>(input, std::move(executable), std::move(module),
                                          environment);
}

NativeAotImage::NativeAotImage(const Input& input, std::unique_ptr<Executable> executable,
                               std::unique_ptr<Module> module, Environment environment)
    : Image(identify(input, *module)),
      input_(input),
      environment_(environment),
      executable_(std::move(executable)),
      module_(std::move(module)),
      fragments_(*module_),
      metadata_(metadata_of(*module_), module_->release().handle_kind_bits),
      types_(*module_, metadata_),
      method_names_(*module_, metadata_, types_, fragments_),
      symbols_(input.path, container_of(*executable_), environment, NativeSymbols::Inlining::skip),
      lines_(*module_, symbols_) {
  const Release& release = module_->release();
  if (module_->header().major_version() != release.header_major) {
    environment.diagnostics.warn(
        input.path, format("NativeAOT format {} is not a known one; it is read as .NET {}'s",
                           identity().format_version, release.dotnet));
  }
  if (const uint64_t missing = executable_->missing_bytes(); missing > 0) {
    environment.diagnostics.damage(
        input.path, {Error::Kind::damaged, format("is cut short by at least {} bytes", missing)});
  }
}

BuildIds NativeAotImage::build_ids() const { return build_ids_of(container_of(*executable_)); }

Bytes NativeAotImage::bytes_from(Rva address) const {
  return executable_->memory().try_from(address);
}

std::optional<Method> NativeAotImage::method_of(const Fragment& fragment) const {
  const MethodRecord record(*executable_, fragment.record);
  if (!record.is_body()) return std::nullopt;
  const Bytes info = record.gc_info();
  const uint32_t size = clr::gc_code_length(info, module_->gc_info_format());
  if (size == 0 || fragment.record.value > UINT32_MAX) info.fail(0, "not a method's GC info");
  return Method{
      .address = fragment.start, .size = size, .id = static_cast<uint32_t>(fragment.record.value)};
}

std::vector<Method> NativeAotImage::list_methods() const {
  std::vector<Method> found;
  Diagnostics& diagnostics = environment_.diagnostics;
  diagnostics.attempt(input_.path, [&] {
    fragments_.for_each([&](const Fragment& fragment) {
      try {
        if (const std::optional<Method> method = method_of(fragment)) found.push_back(*method);
      } catch (const Error& error) {
        diagnostics.damage(input_.path,
                           error.within(format("method at {:#x}", fragment.start.value)));
      }
    });
  });
  if (!std::ranges::is_sorted(found, {}, &Method::address)) {
    std::ranges::stable_sort(found, {}, &Method::address);
  }
  found.erase(std::ranges::unique(found, {}, &Method::address).begin(), found.end());
  for (size_t i = 1; i < found.size(); ++i) {
    Method& before = found[i - 1];
    if (found[i].address - before.address >= before.size) continue;
    before.size = static_cast<uint32_t>(found[i].address - before.address);
    diagnostics.damage(
        input_.path, {Error::Kind::damaged,
                      format("method at {:#x}: it runs into the next one", before.address.value)});
  }
  return found;
}

std::optional<Method> NativeAotImage::method_at(Rva address) const {
  if (methods_are_listed()) return Image::method_at(address);
  const std::optional<Fragment> fragment = fragments_.find(address);
  if (!fragment) return std::nullopt;
  std::optional<Method> method = method_of(*fragment);
  if (!method) {
    if (const auto body = fragments_.body_of(*fragment)) method = method_of(*body);
  }
  return method && method->offset_of(address) ? method : std::nullopt;
}

// Calls visit(fragment, its offset) for the body and then each funclet.
template <typename Visit>
void NativeAotImage::for_each_fragment(const Method& method, Visit visit) const {
  for (uint32_t offset = 0; offset < method.size;) {
    std::optional<Fragment> fragment = fragments_.find(method.address + offset);
    if (!fragment || fragment->start != method.address + offset || fragment->size == 0) {
      throw_damaged("no unwind entry starts at {:#x}", (method.address + offset).value);
    }
    fragment->size = std::min<uint64_t>(fragment->size, method.size - offset);
    visit(*fragment, offset);
    offset += static_cast<uint32_t>(fragment->size);
  }
}

void NativeAotImage::layout(const Method& method, MethodLayout& out) const {
  out.parts.clear();
  out.epilogs.clear();
  for_each_fragment(method, [&](const Fragment& fragment, uint32_t offset) {
    fragments_.append_layout(fragment, offset, out);
  });
}

bool NativeAotImage::unwind_table(const Method& method, UnwindTable& out) const {
  out.clear();
  for_each_fragment(method, [&](const Fragment& fragment, uint32_t offset) {
    fragments_.append_rules(fragment, offset, out);
  });
  return true;
}

void NativeAotImage::clauses(const Method& method, std::vector<Clause>& out) const {
  out.clear();
  for (const auto& raw : MethodRecord(*executable_, Rva(method.id)).clauses()) {
    const std::optional<Fragment> handler = fragments_.find(method.address + raw.handler_start);
    if (!handler || raw.handler_start >= method.size) {
      throw_damaged("exception clauses: no handler at offset {:#x}", raw.handler_start);
    }
    const uint64_t end =
        std::min<uint64_t>(handler->start + handler->size - method.address, method.size);
    Text type;
    if (raw.caught_type) types_.spell(raw.caught_type, clr::TypeStyle::qualified, type);
    out.push_back({.kind = raw.kind,
                   .protected_range = raw.protected_range,
                   .handler = {raw.handler_start, static_cast<uint32_t>(end)},
                   .filter_start = raw.filter_start,
                   .caught_type = type.str()});
  }
}

bool NativeAotImage::gc_map(const Method& method, GcMap& out) const {
  clr::decode_gc_info(MethodRecord(*executable_, Rva(method.id)).gc_info(),
                      module_->gc_info_format(), out);
  return true;
}

}  // namespace aotscope::nativeaot
