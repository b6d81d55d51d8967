#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/lazy.h"
#include "container/elf.h"
#include "container/macho.h"
#include "container/pe.h"

namespace aotscope::nativeaot {

struct Region {
  Rva address;
  uint64_t size = 0;

  bool contains(Rva at) const { return at.within(address, size); }
  Rva end() const { return address + size; }
};

// A linked program or shared library, whichever container holds it.
class Executable {
 public:
  using Container = std::variant<ElfFile, PeFile, MachOFile>;

  explicit Executable(Container container);

  const Container& container() const { return container_; }
  template <typename File>
  const File* as() const {
    return std::get_if<File>(&container_);
  }

  // "elf", "pe" or "mach-o".
  std::string_view container_name() const;
  const AddressSpace& memory() const { return *memory_; }
  std::optional<Arch> arch() const;
  Os os() const;
  uint64_t image_base() const;
  uint64_t missing_bytes() const;
  // A section of an ELF or Mach-O file.
  std::optional<Region> section(std::string_view name) const;

  // Where the absolute pointer at `field` leads once loaded. Nothing if it is null or an import.
  std::optional<Rva> pointer_at(Rva field) const;
  // The symbol of another image that a pointer or a stub stands for. Empty if there is none.
  std::string_view import_at(Rva address) const;
  // Every import, and an ELF file's own relocated pointers, by address.
  std::span<const Fixup> fixups() const;

 private:
  Container container_;
  const AddressSpace* memory_;
  Lazy<std::vector<Fixup>> fixups_;
};

}  // namespace aotscope::nativeaot
