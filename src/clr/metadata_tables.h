#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/guid.h"

// ECMA-335 metadata (partition II, chapters 22 to 24) is a small relational database. A root names
// the streams: four heaps, and the tables, stored one after another without offsets. A column takes
// two bytes or four, depending on the size of the heap or tables that it points into, so the place
// of every table follows from all the row counts. A portable PDB is the same with more tables.

namespace aotscope::clr {

enum class TableId : uint8_t {
  module = 0x00,
  type_ref = 0x01,
  type_def = 0x02,
  field_ptr = 0x03,
  field = 0x04,
  method_ptr = 0x05,
  method_def = 0x06,
  param_ptr = 0x07,
  param = 0x08,
  interface_impl = 0x09,
  member_ref = 0x0a,
  constant = 0x0b,
  custom_attribute = 0x0c,
  field_marshal = 0x0d,
  decl_security = 0x0e,
  class_layout = 0x0f,
  field_layout = 0x10,
  stand_alone_sig = 0x11,
  event_map = 0x12,
  event_ptr = 0x13,
  event = 0x14,
  property_map = 0x15,
  property_ptr = 0x16,
  property = 0x17,
  method_semantics = 0x18,
  method_impl = 0x19,
  module_ref = 0x1a,
  type_spec = 0x1b,
  impl_map = 0x1c,
  field_rva = 0x1d,
  enc_log = 0x1e,
  enc_map = 0x1f,
  assembly = 0x20,
  assembly_processor = 0x21,
  assembly_os = 0x22,
  assembly_ref = 0x23,
  assembly_ref_processor = 0x24,
  assembly_ref_os = 0x25,
  file = 0x26,
  exported_type = 0x27,
  manifest_resource = 0x28,
  nested_class = 0x29,
  generic_param = 0x2a,
  method_spec = 0x2b,
  generic_param_constraint = 0x2c,
  document = 0x30,
  method_debug_information = 0x31,
  local_scope = 0x32,
  local_variable = 0x33,
  local_constant = 0x34,
  import_scope = 0x35,
  state_machine_method = 0x36,
  custom_debug_information = 0x37,
};

// The kinds of column that can point into any of several tables.
enum class CodedIndex : uint8_t {
  type_def_or_ref,
  has_constant,
  has_custom_attribute,
  has_field_marshal,
  has_decl_security,
  member_ref_parent,
  has_semantics,
  method_def_or_ref,
  member_forwarded,
  implementation,
  custom_attribute_type,
  resolution_scope,
  type_or_method_def,
  has_custom_debug_information,
};

// A table and a row, which counts from 1.
struct Token {
  TableId table = TableId::module;
  uint32_t row = 0;

  static Token of(uint32_t value) { return {static_cast<TableId>(value >> 24), value & 0xffffff}; }
  uint32_t value() const { return static_cast<uint32_t>(table) << 24 | row; }
  bool operator==(const Token&) const = default;
};

Token decode_coded_index(CodedIndex kind, uint32_t value);
uint32_t encode_coded_index(CodedIndex kind, Token token);

// A column, by its position in the table's row.
struct Column {
  TableId table;
  uint8_t index;
};

// The integers of signatures and blobs: one, two or four bytes, the high bits first.
[[gnu::always_inline]] inline uint32_t read_compressed(Cursor& cursor) {
  const uint32_t first = cursor.u8();
  if (first < 0x80) return first;
  if (first < 0xc0) return (first & 0x3f) << 8 | cursor.u8();
  if (first >= 0xe0) cursor.fail("not a compressed integer");
  const uint32_t second = cursor.u8();
  const uint32_t third = cursor.u8();
  return (first & 0x1f) << 24 | second << 16 | third << 8 | cursor.u8();
}
int32_t read_compressed_signed(Cursor& cursor);

// Rows `first` to `end`, exclusive.
struct RowRange {
  uint32_t first = 1;
  uint32_t end = 1;
};

class MetadataTables {
 public:
  static bool has_signature(Bytes root) { return root.chars().starts_with("BSJB"); }
  explicit MetadataTables(Bytes root);

  uint32_t row_count(TableId table) const { return layout(table).rows; }

  uint32_t cell(Column column, uint32_t row) const {
    const Layout& table = layout(column.table);
    if (row - 1 >= table.rows) [[unlikely]] {
      fail_row(column.table, row);
    }
    const uint64_t at =
        table.start + uint64_t{row - 1} * table.row_size + table.offsets[column.index];
    const bool wide = table.offsets[column.index + 1] - table.offsets[column.index] == 4;
    return wide ? tables_.u32(at) : tables_.u16(at);
  }
  std::string_view string(Column column, uint32_t row) const {
    return strings_.c_string(cell(column, row));
  }
  Bytes blob(Column column, uint32_t row) const { return blob_at(cell(column, row)); }
  Guid guid(Column column, uint32_t row) const;
  Token token(Column column, uint32_t row, CodedIndex kind) const {
    return decode_coded_index(kind, cell(column, row));
  }

  // In a table sorted by `column`: the first row with at least `value`, or one past the last.
  uint32_t lower_bound(Column column, uint32_t value) const;
  // In such a table: the rows that have `value`.
  RowRange equal_rows(Column column, uint32_t value) const;
  // The run of `target`'s rows that a list column gives a row, such as a type's methods.
  RowRange list(Column column, uint32_t row, TableId target) const;

  // Whether a stream runs past the end of the bytes. What is there of it can still be read.
  bool is_cut_short() const { return is_cut_short_; }

  Bytes blob_at(uint32_t offset) const;
  // UTF-16.
  Bytes user_string(uint32_t offset) const;
  // A portable PDB's 20-byte id. Empty in an assembly.
  Bytes pdb_id() const { return pdb_.clipped(0, 20); }

 private:
  static constexpr size_t table_count = 64;
  static constexpr size_t most_columns = 9;

  struct Layout {
    uint64_t start = 0;
    uint32_t rows = 0;
    uint8_t row_size = 0;
    std::array<uint8_t, most_columns + 1> offsets{};
  };

  const Layout& layout(TableId table) const {
    return layouts_[static_cast<size_t>(table) % table_count];
  }
  void read_streams(Bytes root);
  void lay_out_tables();
  [[noreturn]] void fail_row(TableId table, uint32_t row) const;

  std::array<Layout, table_count> layouts_;
  Bytes tables_;
  Bytes strings_;
  Bytes user_strings_;
  Bytes blobs_;
  Bytes guids_;
  Bytes pdb_;
  bool is_cut_short_ = false;
};

}  // namespace aotscope::clr
