#include "nativeaot/executable.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/overloaded.h"
#include "nativeaot/stubs.h"

namespace aotscope::nativeaot {
namespace {

std::optional<Arch> arch_of(const PeFile& file) {
  constexpr std::pair<uint16_t, Arch> machines[] = {
      {0x8664, Arch::x64}, {0xaa64, Arch::arm64}, {0x14c, Arch::x86}};
  for (const auto& [machine, arch] : machines) {
    if (machine == file.machine()) return arch;
  }
  return std::nullopt;
}

// Each library has a list of names, and a list of as many cells that the loader fills.
std::vector<Fixup> imports_of(const PeFile& file) {
  const char* const label = "import table";
  constexpr uint64_t library_size = 20;
  constexpr uint64_t hint_size = 2;
  const AddressSpace& memory = file.memory();
  std::vector<Fixup> imports;
  Cursor libraries(file.directory_bytes(PeFile::Directory::imports, label));
  while (libraries.remaining() >= library_size) {
    const Bytes library = libraries.take(library_size);
    if (library.u32(0) == 0) break;
    Rva cell(library.u32(16));
    Cursor names(memory.from(Rva(library.u32(0)), label));
    for (uint64_t name = names.u64(); name != 0; name = names.u64(), cell = cell + 8) {
      if (imports.size() == Limits::chain_length) names.fail("there are too many imports");
      const bool by_ordinal = name >> 63 != 0;
      imports.push_back(
          {cell, {}, by_ordinal ? "" : memory.from(Rva(name), label).c_string(hint_size)});
    }
  }
  sort_fixups(imports);
  return imports;
}

}  // namespace

Executable::Executable(Container container)
    : container_(std::move(container)),
      memory_(std::visit([](const auto& file) { return &file.memory(); }, container_)) {}

std::string_view Executable::container_name() const {
  return as<ElfFile>() ? "elf" : as<PeFile>() ? "pe" : "mach-o";
}

std::optional<Arch> Executable::arch() const {
  return std::visit(Overloaded{[](const PeFile& file) { return arch_of(file); },
                               [](const auto& file) { return file.arch(); }},
                    container_);
}

Os Executable::os() const {
  if (const auto* elf = as<ElfFile>()) return elf->os();
  return as<PeFile>() ? Os::windows : Os::macos;
}

uint64_t Executable::image_base() const {
  return std::visit(Overloaded{[](const ElfFile&) { return uint64_t{0}; },
                               [](const auto& file) { return file.image_base(); }},
                    container_);
}

uint64_t Executable::missing_bytes() const {
  return std::visit([](const auto& file) { return file.missing_bytes(); }, container_);
}

std::optional<Region> Executable::section(std::string_view name) const {
  using Found = std::optional<Region>;
  const auto find = [&](const auto& file) {
    const auto* found = file.section(name);
    return found != nullptr ? Found({found->address, found->size}) : std::nullopt;
  };
  return std::visit(Overloaded{[](const PeFile&) { return Found(); }, find}, container_);
}

std::span<const Fixup> Executable::fixups() const {
  return fixups_.get([&] {
    return std::visit(Overloaded{[](const ElfFile& file) { return file.fixups(); },
                                 [](const PeFile& file) { return imports_of(file); },
                                 [](const MachOFile& file) { return file.imports(); }},
                      container_);
  });
}

std::optional<Rva> Executable::pointer_at(Rva field) const {
  if (const auto* macho = as<MachOFile>()) return macho->pointer_at(field);
  if (const auto* pe = as<PeFile>()) {
    const uint64_t stored = memory().from(field, "pointer").u64(0);
    return stored != 0 ? std::optional(Rva(stored - pe->image_base())) : std::nullopt;
  }
  if (const std::optional<Rva> stored = as<ElfFile>()->stored_pointer(field)) return stored;
  const Fixup* fixup = fixup_at(fixups(), field);
  return fixup != nullptr && fixup->import.empty() ? std::optional(fixup->target) : std::nullopt;
}

std::string_view Executable::import_at(Rva address) const {
  const Fixup* fixup = fixup_at(fixups(), address);
  const Segment* segment = memory().segment_at(address);
  if (fixup == nullptr && segment != nullptr && segment->executable) {
    const auto cell = import_stub_cell(arch().value(), memory().try_from(address), address);
    if (cell) fixup = fixup_at(fixups(), *cell);
  }
  return fixup != nullptr ? fixup->import : std::string_view();
}

}  // namespace aotscope::nativeaot
