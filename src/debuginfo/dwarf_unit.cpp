#include "debuginfo/dwarf_unit.h"

#include <algorithm>

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/leb128.h"

namespace aotscope::dwarf {
namespace {

using namespace llvm::dwarf;

Value* place_of(Entry& entry, uint16_t attribute) {
  switch (attribute) {
    case DW_AT_name:
      return &entry.name;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
      return &entry.linkage_name;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
      return &entry.origin;
    case DW_AT_low_pc:
      return &entry.low_pc;
    case DW_AT_high_pc:
      return &entry.high_pc;
    case DW_AT_ranges:
      return &entry.ranges;
    case DW_AT_call_file:
      return &entry.call_file;
    case DW_AT_call_line:
      return &entry.call_line;
    case DW_AT_call_column:
      return &entry.call_column;
    case DW_AT_stmt_list:
      return &entry.line_program;
    case DW_AT_comp_dir:
      return &entry.folder;
    case DW_AT_str_offsets_base:
      return &entry.string_base;
    case DW_AT_addr_base:
      return &entry.address_base;
    case DW_AT_rnglists_base:
      return &entry.range_base;
    default:
      return nullptr;
  }
}

bool is_address_index(uint16_t form) {
  return form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

}  // namespace

Abbreviations::Abbreviations(const Sections& sections, uint64_t offset) {
  // Some forms take no bytes, so a long list of them would make each small entry slow.
  constexpr size_t most_attributes = 256;
  Cursor cursor(sections.abbrev.all(), offset);
  while (const uint64_t code = cursor.at_end() ? 0 : read_uleb128(cursor)) {
    const uint64_t start = cursor.position();
    Abbreviation abbreviation{code, static_cast<uint16_t>(read_uleb128(cursor)), cursor.u8() != 0};
    for (;;) {
      Attribute attribute{static_cast<uint16_t>(read_uleb128(cursor)),
                          static_cast<uint16_t>(read_uleb128(cursor))};
      if (attribute.name == 0) break;
      if (attribute.form == DW_FORM_implicit_const) attribute.constant = read_sleb128(cursor);
      abbreviation.attributes.push_back(attribute);
      if (abbreviation.attributes.size() > most_attributes) cursor.fail("too many attributes");
    }
    by_code_.push_back(std::move(abbreviation));
    sections.charge(cursor.position() - start);
  }
  if (!std::ranges::is_sorted(by_code_, {}, &Abbreviation::code)) {
    std::ranges::sort(by_code_, {}, &Abbreviation::code);
  }
}

const Abbreviations::Abbreviation* Abbreviations::find(uint64_t code) const {
  if (code - 1 < by_code_.size() && by_code_[code - 1].code == code) return &by_code_[code - 1];
  const auto found = std::ranges::lower_bound(by_code_, code, {}, &Abbreviation::code);
  return found != by_code_.end() && found->code == code ? &*found : nullptr;
}

UnitHeader UnitHeader::read(const Sections& sections, uint64_t offset) {
  UnitHeader header{.offset = offset};
  Encoding& encoding = header.encoding;
  Cursor cursor(sections.info.through(offset), offset);
  header.end = read_unit_end(cursor, encoding);
  encoding.version = cursor.u16();
  if (encoding.version >= 5) {
    const uint8_t type = cursor.u8();
    encoding.address_size = cursor.u8();
    header.abbreviations = cursor.pointer(encoding.offset_size);
    if (type != DW_UT_compile && type != DW_UT_partial) cursor.skip(8);  // an id
    if (type == DW_UT_type || type == DW_UT_split_type) cursor.skip(encoding.offset_size);
  } else {
    header.abbreviations = cursor.pointer(encoding.offset_size);
    encoding.address_size = cursor.u8();
  }
  check_encoding(cursor, encoding);
  header.root = cursor.position();
  return header;
}

Unit::Unit(const Sections& sections, UnitHeader header, const Abbreviations& abbreviations)
    : sections_(sections), header_(header), abbreviations_(abbreviations) {
  Cursor cursor(sections.info.through(header.offset).clipped(0, header.end), header.root);
  if (const auto* abbreviation = cursor.at_end() ? nullptr : read_abbreviation(cursor)) {
    root_ = read_attributes(cursor, *abbreviation);
  }
  sections.charge(cursor.position() - header.root);
}

Cursor Unit::entries() const {
  return Cursor(sections_.info.all().clipped(0, header_.end), header_.root);
}

const Abbreviations::Abbreviation* Unit::read_abbreviation(Cursor& cursor) const {
  const uint64_t code = read_uleb128(cursor);
  if (code == 0) return nullptr;
  const Abbreviations::Abbreviation* abbreviation = abbreviations_.find(code);
  if (abbreviation == nullptr) cursor.fail("an entry has no abbreviation");
  return abbreviation;
}

Entry Unit::read_attributes(Cursor& cursor, const Abbreviations::Abbreviation& abbreviation) const {
  Entry entry;
  for (const Abbreviations::Attribute& attribute : abbreviation.attributes) {
    Value value = read_value(cursor, attribute.form, header_.encoding);
    if (attribute.form == DW_FORM_implicit_const) value.number = attribute.constant;
    if (Value* place = place_of(entry, attribute.name)) *place = value;
  }
  return entry;
}

void Unit::skip_attributes(Cursor& cursor, const Abbreviations::Abbreviation& abbreviation) const {
  for (const Abbreviations::Attribute& attribute : abbreviation.attributes) {
    read_value(cursor, attribute.form, header_.encoding);
  }
}

std::string_view Unit::string(Value value, const DebugSection& home) const {
  if (value.form == DW_FORM_string) return home.string_at(value.number);
  if (value.form == DW_FORM_strp) return sections_.str.string_at(value.number);
  if (value.form == DW_FORM_line_strp) return sections_.line_str.string_at(value.number);
  if (value.form == DW_FORM_strx || (value.form >= DW_FORM_strx1 && value.form <= DW_FORM_strx4)) {
    const unsigned width = header_.encoding.offset_size;
    const uint64_t at = root_.string_base.number + value.number * width;
    return sections_.str.string_at(sections_.str_offsets.through(at).pointer(at, width));
  }
  return {};
}

std::optional<uint64_t> Unit::reference(Value value) const {
  if (value.form == DW_FORM_ref_addr) return value.number;
  if (value.form >= DW_FORM_ref1 && value.form <= DW_FORM_ref_udata) {
    return header_.offset + value.number;
  }
  return std::nullopt;
}

uint64_t Unit::address(Value value) const {
  return is_address_index(value.form) ? indexed_address(value.number) : value.number;
}

uint64_t Unit::indexed_address(uint64_t index) const {
  const unsigned width = header_.encoding.address_size;
  return sections_.addr.all().pointer(root_.address_base.number + index * width, width);
}

// Up to version 4: pairs of offsets from a base, which a pair that starts with all ones changes.
template <typename Add>
void Unit::read_range_pairs(uint64_t offset, Add add) const {
  const unsigned width = header_.encoding.address_size;
  uint64_t base = address(root_.low_pc);
  for (Cursor cursor(sections_.ranges.all(), offset);;) {
    sections_.charge(4);
    const uint64_t start = cursor.pointer(width);
    const uint64_t end = cursor.pointer(width);
    if (start == 0 && end == 0) return;
    if (start == UINT64_MAX >> (64 - 8 * width)) {
      base = end;
    } else {
      add(base + start, base + end);
    }
  }
}

template <typename Add>
void Unit::read_range_list(Value list, Add add) const {
  const Encoding encoding = header_.encoding;
  Cursor cursor(sections_.rnglists.all(), list.number);
  if (list.form == DW_FORM_rnglistx) {
    cursor.seek(root_.range_base.number + list.number * encoding.offset_size);
    cursor.seek(root_.range_base.number + cursor.pointer(encoding.offset_size));
  }
  const auto indexed = [&] { return indexed_address(read_uleb128(cursor)); };
  const auto direct = [&] { return cursor.pointer(encoding.address_size); };
  uint64_t base = address(root_.low_pc);
  bool base_is_discarded = false;
  while (const uint8_t kind = cursor.u8()) {
    sections_.charge(2);
    if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
      base = kind == DW_RLE_base_address ? direct() : indexed();
      base_is_discarded = is_discarded(base, encoding);
    } else if (kind == DW_RLE_offset_pair) {
      const uint64_t start = base + read_uleb128(cursor);
      const uint64_t end = base + read_uleb128(cursor);
      if (!base_is_discarded) add(start, end);
    } else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length) {
      const uint64_t start = kind == DW_RLE_start_length ? direct() : indexed();
      add(start, start + read_uleb128(cursor));
    } else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
      const uint64_t start = kind == DW_RLE_start_end ? direct() : indexed();
      add(start, kind == DW_RLE_start_end ? direct() : indexed());
    } else {
      cursor.fail("not a range list entry");
    }
  }
}

void Unit::append_ranges(const Entry& entry, uint64_t value,
                         std::vector<RangeIndex::Range>& out) const {
  const auto add = [&](uint64_t start, uint64_t end) {
    if (start < end && !is_discarded(start, header_.encoding)) out.push_back({start, end, value});
  };
  if (entry.ranges && header_.encoding.version >= 5) {
    read_range_list(entry.ranges, add);
  } else if (entry.ranges) {
    read_range_pairs(entry.ranges.number, add);
  } else if (entry.low_pc && entry.high_pc) {
    const uint64_t start = address(entry.low_pc);
    const bool is_address =
        entry.high_pc.form == DW_FORM_addr || is_address_index(entry.high_pc.form);
    add(start, is_address ? address(entry.high_pc) : start + entry.high_pc.number);
  }
}

}  // namespace aotscope::dwarf
