#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "container/address_space.h"
#include "container/fixup.h"
#include "isa/cpu.h"

// An ELF file describes itself twice. Program headers tell the loader which ranges to map, and lead
// to the notes and to the dynamic table, which leads to exported symbols and relocations. Section
// headers name finer ranges for tools; they lie at the end of the file and are never loaded.
//
// LLVM's reader rejects a file that is cut short, as cores often are, and cannot read an image as
// the loader laid it out in a dump. This one does both. Types and flags are the numbers of the ELF
// specification, which <llvm/BinaryFormat/ELF.h> names.

namespace aotscope {

struct ElfSymbol {
  enum class Kind : uint8_t { other, function, object };

  Rva address;  // with the Thumb bit, if it has one
  uint64_t size = 0;
  uint32_t name_offset = 0;
  Kind kind = Kind::other;
  bool defined = false;
  bool global = false;
};

// A view of a symbol table. Names are read only when asked for, since they lie in other pages.
class ElfSymbols {
 public:
  ElfSymbols() = default;
  ElfSymbols(Bytes entries, Bytes names, bool is_64_bit)
      : entries_(entries), names_(names), is_64_bit_(is_64_bit) {}

  size_t size() const { return entries_.size() / entry_size(is_64_bit_); }
  ElfSymbol operator[](size_t index) const;
  std::string_view name_of(const ElfSymbol& symbol) const;
  // The first defined symbol of that name.
  std::optional<ElfSymbol> find(std::string_view name) const;

  static constexpr uint64_t entry_size(bool is_64_bit) { return is_64_bit ? 24 : 16; }

 private:
  Bytes entries_;
  Bytes names_;
  bool is_64_bit_ = false;
};

class ElfFile {
 public:
  struct ProgramHeader {
    uint32_t type = 0;
    uint32_t flags = 0;
    uint64_t offset = 0;
    Rva address;
    uint64_t file_size = 0;
    uint64_t memory_size = 0;
    uint64_t alignment = 0;
    Bytes bytes;  // as many of them as are present
  };

  struct Section {
    std::string_view name;
    uint32_t type = 0;
    uint32_t link = 0;
    uint64_t flags = 0;
    Rva address;
    uint64_t size = 0;
    Bytes bytes;  // as stored, so perhaps compressed; as many of them as are present
  };

  struct Note {
    std::string_view owner;
    uint32_t type = 0;
    Bytes data;
  };

  struct DebugLink {
    std::string_view name;
    uint32_t crc = 0;
  };

  // The bytes from an address on, as far as they lie in one piece. Empty if there are none.
  using MemoryReader = std::function<Bytes(ProcessAddress)>;

  static bool has_signature(Bytes file);
  explicit ElfFile(Bytes file);
  // An image that a process loaded with its ELF header at `header`. It has no sections.
  ElfFile(ProcessAddress header, const MemoryReader& read);

  // Empty for a loaded image.
  Bytes file() const { return file_; }
  uint16_t type() const { return type_; }
  bool is_core() const;
  uint16_t machine() const { return machine_; }
  // Nothing for a CPU that has no descriptor.
  std::optional<Arch> arch() const;
  Os os() const;
  bool is_64_bit() const { return is_64_bit_; }
  unsigned pointer_size() const { return is_64_bit_ ? 8 : 4; }
  Rva entry_point() const { return entry_point_; }
  // The address of the ELF header: 0 unless the program was linked for a fixed place.
  Rva header_address() const;
  // How many bytes of its segments and section headers a truncated file lacks.
  uint64_t missing_bytes() const { return missing_bytes_; }
  // The loadable segments, at the addresses that objdump shows.
  const AddressSpace& memory() const { return memory_; }

  std::span<const ProgramHeader> program_headers() const { return program_headers_; }
  // The first of that type, or null.
  const ProgramHeader* program_header(uint32_t type) const;
  std::span<const Section> sections() const { return sections_; }
  const Section* section(std::string_view name) const;

  // Up to the first that is cut short.
  std::vector<Note> notes() const;
  // Empty if there is none.
  Bytes build_id() const;
  std::optional<DebugLink> debug_link() const;

  ElfSymbols static_symbols() const;
  ElfSymbols dynamic_symbols() const;
  std::optional<uint64_t> dynamic_value(uint64_t tag) const;
  // The pointers that the loader writes, from the REL, RELA and RELR tables, sorted by field.
  std::vector<Fixup> fixups() const;
  // Where the pointer stored at `field` leads. Nothing if it is null, as it also is where the
  // linker left the address to a RELA table alone.
  std::optional<Rva> stored_pointer(Rva field) const;

 private:
  void read_header(Bytes file);
  void read_sections(Bytes file);
  std::vector<const ProgramHeader*> loads() const;
  Bytes dynamic_table(uint64_t address_tag, const char* label) const;
  Bytes sized_dynamic_table(uint64_t address_tag, uint64_t size_tag, const char* label) const;
  uint64_t dynamic_symbol_count() const;
  ElfSymbols first_dynamic_symbols(uint64_t count) const;
  void read_relocations(Bytes table, bool has_addends, std::vector<Fixup>& out) const;
  void read_packed_relocations(Bytes table, std::vector<Fixup>& out) const;

  Bytes file_;
  AddressSpace memory_;
  std::vector<ProgramHeader> program_headers_;
  std::vector<Section> sections_;
  Rva entry_point_;
  uint64_t load_bias_ = 0;
  uint64_t missing_bytes_ = 0;
  uint16_t type_ = 0;
  uint16_t machine_ = 0;
  uint8_t abi_ = 0;
  bool is_64_bit_ = false;
};

}  // namespace aotscope
