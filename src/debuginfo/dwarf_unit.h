#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "debuginfo/dwarf_form.h"
#include "debuginfo/range_index.h"

// .debug_info is a list of units, each a tree of entries written depth first. An entry starts with
// the number of an abbreviation, which gives its tag and the name and form of each attribute. The
// root entry says which code the unit covers and where its line program is.

namespace aotscope::dwarf {

class Abbreviations {
 public:
  struct Attribute {
    uint16_t name = 0;
    uint16_t form = 0;
    int64_t constant = 0;
  };
  struct Abbreviation {
    uint64_t code = 0;
    uint16_t tag = 0;
    bool has_children = false;
    std::vector<Attribute> attributes;
  };

  Abbreviations(const Sections& sections, uint64_t offset);
  const Abbreviation* find(uint64_t code) const;

 private:
  std::vector<Abbreviation> by_code_;
};

struct UnitHeader {
  static UnitHeader read(const Sections& sections, uint64_t offset);

  Encoding encoding;
  uint64_t offset = 0;
  uint64_t root = 0;
  uint64_t end = 0;
  uint64_t abbreviations = 0;
};

// The attributes that symbolizing needs.
struct Entry {
  Value name, linkage_name, origin;
  Value low_pc, high_pc, ranges;
  Value call_file, call_line, call_column;
  Value line_program, folder, string_base, address_base, range_base;
};

class Unit {
 public:
  Unit(const Sections& sections, UnitHeader header, const Abbreviations& abbreviations);

  const Sections& sections() const { return sections_; }
  const UnitHeader& header() const { return header_; }
  const Entry& root() const { return root_; }
  // At the root, and ending where the unit does.
  Cursor entries() const;

  // Null for the entry that closes a list of children.
  const Abbreviations::Abbreviation* read_abbreviation(Cursor& cursor) const;
  Entry read_attributes(Cursor& cursor, const Abbreviations::Abbreviation& abbreviation) const;
  void skip_attributes(Cursor& cursor, const Abbreviations::Abbreviation& abbreviation) const;

  // Empty if it is absent, or in a supplementary file. `home` holds a string stored in place.
  std::string_view string(Value value, const DebugSection& home) const;
  // A position in .debug_info.
  std::optional<uint64_t> reference(Value value) const;
  // Appends the code that an entry covers, as ranges that have `value`.
  void append_ranges(const Entry& entry, uint64_t value, std::vector<RangeIndex::Range>& out) const;

 private:
  uint64_t address(Value value) const;
  uint64_t indexed_address(uint64_t index) const;
  template <typename Add>
  void read_range_pairs(uint64_t offset, Add add) const;
  template <typename Add>
  void read_range_list(Value list, Add add) const;

  const Sections& sections_;
  UnitHeader header_;
  const Abbreviations& abbreviations_;
  Entry root_;
};

}  // namespace aotscope::dwarf
