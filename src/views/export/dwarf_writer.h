#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "image/unwind_table.h"
#include "tasks/code_ranges.h"

namespace aotscope {

struct DwarfSection {
  std::string_view name;
  Text contents;
};

// Makes DWARF 4 that has functions, their lines and their unwind rules. Each source file gets a
// unit, and .debug_aranges leads from an address to it, so that a reader decodes one small unit for
// a query.
class DwarfWriter {
 public:
  explicit DwarfWriter(const Cpu& cpu) : cpu_(cpu), address_size_(cpu.pointer_size) {}

  // Ranges come by address. `lines` is not empty, and `name` holds no zero.
  void add(const CodeRange& range, std::string_view name, std::span<const LineRange> lines);
  void add_unwind_rules(const CodeRange& range, const UnwindTable& table);
  // Empty if nothing was added.
  std::vector<DwarfSection> finish();

 private:
  struct Unit {
    std::vector<const SourceFile*> files;  // the unit is named after the first
    std::unordered_map<const SourceFile*, uint32_t> file_numbers;
    std::vector<std::pair<Rva, uint32_t>> ranges;
    Text functions;  // their DIEs
    Text program;    // the line program

    uint32_t number_of(const SourceFile* file);
  };

  void add_lines(std::span<const LineRange> lines, Unit& unit) const;
  void put_frame_entry(Text& entry);
  void put_address(uint64_t address, Text& out) const;
  void write_info(const Unit& unit, size_t lines_at, size_t ranges_at, Text& out) const;
  void write_address_ranges(const Unit& unit, size_t info_at, Text& out) const;

  const Cpu& cpu_;
  unsigned address_size_;
  Text frames_;
  std::vector<Unit> units_;
  std::unordered_map<const SourceFile*, size_t> unit_of_file_;
};

// Appends the bytes of a number or a record, as a little-endian file has them.
template <typename T>
void put(const T& value, Text& out) {
  static_assert(std::has_unique_object_representations_v<T>);
  out << std::string_view(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace aotscope
