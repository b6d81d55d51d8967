#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "container/address_space.h"
#include "container/fixup.h"
#include "isa/cpu.h"

// A Mach-O file is a header and a list of load commands, which describe its segments and their
// sections, its symbols and its UUID. A universal file is a table of such files, one for each CPU.
// Only 64-bit files are read. Addresses here are relative to the header's, which is the base.
//
// LLVM's reader checks every table when it opens a file and rejects the file for one fault, and it
// cannot link an object. This one reads load commands only, and presents an object as if linked.

namespace aotscope {

class MachOFile {
 public:
  struct Section {
    std::string_view segment;
    std::string_view name;
    Rva address;
    uint64_t size = 0;
    uint32_t flags = 0;
    Bytes bytes;  // as many of them as are present

    bool is_code() const;
  };

  struct Symbol {
    std::string_view name;  // without the leading underscore of a C name
    Rva address;
    uint8_t section = 0;  // counting from 1
    bool exported = false;
  };

  static bool has_signature(Bytes file);
  // The files inside a universal one. Empty for any other file.
  static std::vector<Bytes> slices(Bytes file);
  // An object's relocations are applied to a copy, with the base and undefined symbols at 0.
  explicit MachOFile(Bytes file);

  // Nothing for a CPU that has no descriptor.
  std::optional<Arch> arch() const;
  bool is_object() const;
  // Only an object has one. Its sections are views of this.
  Bytes linked_copy() const { return {*linked_copy_, "Mach-O object"}; }
  uint64_t image_base() const { return image_base_; }
  // Empty if there is none.
  Bytes uuid() const { return uuid_; }
  // How many bytes of its segments a truncated file lacks.
  uint64_t missing_bytes() const { return missing_bytes_; }
  // A linked file's segments, or an object's sections.
  const AddressSpace& memory() const { return memory_; }

  std::span<const Section> sections() const { return sections_; }
  // The first of that name, in any segment, or null.
  const Section* section(std::string_view name) const;

  // Those that a section defines.
  std::vector<Symbol> symbols() const;
  std::optional<Rva> find_export(std::string_view name) const;
  // The stubs and the pointers through which code reaches other images, sorted by address.
  std::vector<Fixup> imports() const;
  // Where the pointer at `field` leads once loaded. Nothing if it is null or an import.
  std::optional<Rva> pointer_at(Rva field) const;

 private:
  void read_commands(Bytes file);
  void read_segment(Bytes file, Bytes command, std::vector<Segment>& segments);
  void link();
  std::string_view symbol_name(uint32_t offset) const;
  uint16_t chained_pointer_format() const;

  std::shared_ptr<std::vector<uint8_t>> linked_copy_;
  AddressSpace memory_;
  std::vector<Section> sections_;
  std::vector<Bytes> section_headers_;
  Bytes symbols_;
  Bytes strings_;
  Bytes indirect_symbols_;
  Bytes chained_fixups_;
  Bytes uuid_;
  uint64_t image_base_ = 0;
  uint64_t missing_bytes_ = 0;
  uint32_t cpu_type_ = 0;
  uint32_t file_type_ = 0;
};

}  // namespace aotscope
