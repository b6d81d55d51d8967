#include "open/loaded_module.h"

#include <llvm/BinaryFormat/ELF.h>

#include "native/open.h"
#include "nativeaot/image.h"
#include "r2r/open.h"

namespace aotscope {
namespace {

PeFile::Layout layout_of(const ModuleFile& file) {
  return file.loaded ? PeFile::Layout::loaded : PeFile::Layout::file;
}

std::variant<ElfFile, PeFile> container_of(const ModuleFile& file) {
  if (ElfFile::has_signature(file.input.bytes)) return ElfFile(file.input.bytes);
  return PeFile(file.input.bytes, layout_of(file));
}

}  // namespace

std::unique_ptr<LoadedModule> LoadedModule::open(ModuleFile file, bool is_original,
                                                 Environment environment) {
  try {
    return std::make_unique<LoadedModule>(std::move(file), is_original, environment);
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<LoadedModule> LoadedModule::open(const MappedFile& file, Environment environment) {
  if (const Input* original = file.original()) return open({*original}, true, environment);
  try {
    std::unique_ptr<LoadedModule> module = open(file.copy(), false, environment);
    if (module) module->loaded_elf_ = file.loaded_elf();
    return module;
  } catch (const Error&) {
    return nullptr;
  }
}

LoadedModule::LoadedModule(ModuleFile file, bool is_original, Environment environment)
    : file_(std::move(file)),
      is_original_(is_original),
      container_(container_of(file_)),
      environment_{environment.resolver, is_original ? environment.diagnostics : unheard_} {}

const AddressSpace& LoadedModule::memory() const {
  return std::visit([](const auto& file) -> const AddressSpace& { return file.memory(); },
                    container_);
}

Rva LoadedModule::header_address() const {
  const auto* elf = std::get_if<ElfFile>(&container_);
  return elf != nullptr ? elf->header_address() : Rva();
}

uint64_t LoadedModule::end_of_segments() const {
  uint64_t end = 0;
  for (const Segment& segment : memory().segments()) {
    end = std::max(end, segment.bytes.file_offset() + segment.bytes.size());
  }
  return end;
}

template <typename Open>
const Image* LoadedModule::open_once(const Lazy<ImagePtr>& slot, Open open) const {
  const auto try_open = [&] {
    ImagePtr image;
    environment_.diagnostics.attempt(file_.input.path, [&] { image = open(); });
    return image;
  };
  return slot.get(try_open).get();
}

const Image* LoadedModule::managed_image() const {
  return open_once(managed_, [&]() -> ImagePtr {
    if (std::holds_alternative<PeFile>(container_)) {
      if (ImagePtr image = r2r::open_pe(file_.input, environment_, layout_of(file_))) {
        const bool has_code = image->identity().why_no_code.empty();
        return has_code && file_.partial ? nullptr : image;
      }
      if (file_.partial) return nullptr;
    }
    const auto open = [&](const auto& container) -> ImagePtr {
      return nativeaot::NativeAotImage::open(file_.input, container, environment_);
    };
    return loaded_elf_ ? open(*loaded_elf_) : std::visit(open, container_);
  });
}

const Image* LoadedModule::native_image() const {
  return open_once(native_, [&]() -> ImagePtr {
    if (std::holds_alternative<ElfFile>(container_))
      return native::open_image(file_.input, environment_);
    // Code without an entry in the exception table is taken for a leaf, so none may be absent.
    const auto& pe = std::get<PeFile>(container_);
    if (file_.partial || pe.directory(PeFile::Directory::cli_header).rva != 0) {
      return nullptr;
    }
    const Image* managed = managed_image();
    if (managed != nullptr && managed->identity().bytecode == Bytecode::il) return nullptr;
    return native::open_image(file_.input, environment_, layout_of(file_));
  });
}

const Image* LoadedModule::image() const {
  const Image* managed = managed_image();
  return managed != nullptr ? managed : native_image();
}

std::optional<Code> LoadedModule::code_at(Rva address, ProcessAddress base) const {
  // A NativeAOT program has both kinds of code.
  if (const Image* image = managed_image()) {
    if (const auto method = image->method_at(address)) return Code{image, base, *method, true};
  }
  const Image* image = native_image();
  if (image != nullptr) {
    if (const auto method = image->method_at(address)) return Code{image, base, *method};
  }
  return std::nullopt;
}

std::optional<Rva> LoadedModule::find_export(std::string_view name) const {
  if (const auto* elf = std::get_if<ElfFile>(&container_)) {
    const std::optional<ElfSymbol> symbol = elf->dynamic_symbols().find(name);
    return symbol ? std::optional(symbol->address) : std::nullopt;
  }
  for (const PeFile::Export& exported : std::get<PeFile>(container_).exports()) {
    if (exported.name == name) return exported.address;
  }
  return std::nullopt;
}

std::optional<Rva> LoadedModule::code_address(uint64_t file_offset) const {
  for (const Segment& segment : memory().segments()) {
    const uint64_t inside = file_offset - segment.bytes.file_offset();
    if (segment.executable && inside < segment.bytes.size()) return segment.address + inside;
  }
  return std::nullopt;
}

Bytes LoadedModule::constant_bytes(Rva address) const {
  const Segment* segment = memory().segment_at(address);
  if (segment == nullptr) return {};
  return constant_bytes_at_offset(segment->bytes.file_offset() + (address - segment->address))
      .clipped(0, memory().try_from(address).size());
}

Bytes LoadedModule::constant_bytes_at_offset(uint64_t file_offset) const {
  const auto rest_of = [&](Bytes segment) {
    return segment.clipped(file_offset - segment.file_offset(), UINT64_MAX);
  };
  if (const auto* elf = std::get_if<ElfFile>(&container_)) {
    for (const ElfFile::ProgramHeader& header : elf->program_headers()) {
      if (header.type != llvm::ELF::PT_LOAD || (header.flags & llvm::ELF::PF_W) != 0) continue;
      if (const Bytes rest = rest_of(header.bytes); !rest.empty()) return rest;
    }
    return {};
  }
  for (const Segment& segment : memory().segments()) {
    if (const Bytes rest = rest_of(segment.bytes); segment.executable && !rest.empty()) return rest;
  }
  return {};
}

}  // namespace aotscope
