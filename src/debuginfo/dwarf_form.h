#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/cursor.h"
#include "debuginfo/debug_section.h"

// What DWARF's units and line programs share: the sections, and the forms that encode a value.

namespace aotscope::dwarf {

class Sections {
 public:
  template <typename Container>
  explicit Sections(const Container& file)
      : info(file, ".debug_info"),
        abbrev(file, ".debug_abbrev"),
        aranges(file, ".debug_aranges"),
        line(file, ".debug_line"),
        line_str(file, ".debug_line_str"),
        str(file, ".debug_str"),
        str_offsets(file, ".debug_str_offsets"),
        addr(file, ".debug_addr"),
        ranges(file, ".debug_ranges"),
        rnglists(file, ".debug_rnglists") {}

  // Tables are found by offset, so a file could have the same bytes decoded over and over. This
  // counts the bytes decoded, and throws once they far outnumber those present.
  void charge(uint64_t bytes) const;

  DebugSection info, abbrev, aranges, line, line_str, str, str_offsets, addr, ranges, rnglists;

 private:
  mutable std::atomic<uint64_t> decoded_ = 0;
};

struct Encoding {
  uint16_t version = 0;
  uint8_t address_size = 0;
  uint8_t offset_size = 0;
};

// Reads the length that starts every unit, sets the offset size, and returns where the unit ends.
uint64_t read_unit_end(Cursor& cursor, Encoding& encoding);
void check_encoding(const Cursor& cursor, Encoding encoding);

// Linkers point the tables of discarded code at the first or last addresses.
inline bool is_discarded(uint64_t address, Encoding encoding) {
  return address <= 1 || address >= (UINT64_MAX >> (64 - 8 * encoding.address_size)) - 1;
}

struct Value {
  uint16_t form = 0;    // 0 if the attribute is absent
  uint64_t number = 0;  // for a string or a block stored in place, its position in the section

  explicit operator bool() const { return form != 0; }
};

Value read_value(Cursor& cursor, uint64_t form, Encoding encoding);

}  // namespace aotscope::dwarf
