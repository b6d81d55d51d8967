#include "clr/metadata_tables.h"

#include <algorithm>
#include <bit>
#include <initializer_list>

#include "base/error.h"
#include "base/search.h"

namespace aotscope::clr {
namespace {

using enum TableId;
using enum CodedIndex;

struct ColumnType {
  enum class Kind : uint8_t { none, u16, u32, string, guid, blob, row, coded };

  constexpr ColumnType(Kind plain = Kind::none) : kind(plain) {}
  constexpr ColumnType(TableId table) : kind(Kind::row), target(static_cast<uint8_t>(table)) {}
  constexpr ColumnType(CodedIndex coded) : kind(Kind::coded), target(static_cast<uint8_t>(coded)) {}

  Kind kind;
  uint8_t target = 0;
};
using enum ColumnType::Kind;

struct TableSchema {
  TableId table;
  std::array<ColumnType, 9> columns;
};

constexpr TableSchema schemas[] = {
    {module, {u16, string, guid, guid, guid}},
    {type_ref, {resolution_scope, string, string}},
    {type_def, {u32, string, string, type_def_or_ref, field, method_def}},
    {field_ptr, {field}},
    {field, {u16, string, blob}},
    {method_ptr, {method_def}},
    {method_def, {u32, u16, u16, string, blob, param}},
    {param_ptr, {param}},
    {param, {u16, u16, string}},
    {interface_impl, {type_def, type_def_or_ref}},
    {member_ref, {member_ref_parent, string, blob}},
    {constant, {u16, has_constant, blob}},
    {custom_attribute, {has_custom_attribute, custom_attribute_type, blob}},
    {field_marshal, {has_field_marshal, blob}},
    {decl_security, {u16, has_decl_security, blob}},
    {class_layout, {u16, u32, type_def}},
    {field_layout, {u32, field}},
    {stand_alone_sig, {blob}},
    {event_map, {type_def, event}},
    {event_ptr, {event}},
    {event, {u16, string, type_def_or_ref}},
    {property_map, {type_def, property}},
    {property_ptr, {property}},
    {property, {u16, string, blob}},
    {method_semantics, {u16, method_def, has_semantics}},
    {method_impl, {type_def, method_def_or_ref, method_def_or_ref}},
    {module_ref, {string}},
    {type_spec, {blob}},
    {impl_map, {u16, member_forwarded, string, module_ref}},
    {field_rva, {u32, field}},
    {enc_log, {u32, u32}},
    {enc_map, {u32}},
    {assembly, {u32, u16, u16, u16, u16, u32, blob, string, string}},
    {assembly_processor, {u32}},
    {assembly_os, {u32, u32, u32}},
    {assembly_ref, {u16, u16, u16, u16, u32, blob, string, string, blob}},
    {assembly_ref_processor, {u32, assembly_ref}},
    {assembly_ref_os, {u32, u32, u32, assembly_ref}},
    {file, {u32, string, blob}},
    {exported_type, {u32, u32, string, string, implementation}},
    {manifest_resource, {u32, u32, string, implementation}},
    {nested_class, {type_def, type_def}},
    {generic_param, {u16, u16, type_or_method_def, string}},
    {method_spec, {method_def_or_ref, blob}},
    {generic_param_constraint, {generic_param, type_def_or_ref}},
    {document, {blob, guid, blob, guid}},
    {method_debug_information, {document, blob}},
    {local_scope, {method_def, import_scope, local_variable, local_constant, u32, u32}},
    {local_variable, {u16, u16, string}},
    {local_constant, {string, blob}},
    {import_scope, {import_scope, blob}},
    {state_machine_method, {method_def, method_def}},
    {custom_debug_information, {has_custom_debug_information, guid, blob}},
};

// The tables that a coded index can name, by its low bits.
struct CodedTargets {
  constexpr CodedTargets(std::initializer_list<TableId> list) : count(list.size()) {
    std::ranges::copy(list, tables.begin());
  }
  unsigned tag_bits() const { return std::bit_width(count - 1); }

  size_t count;
  std::array<TableId, 27> tables{};
};

constexpr auto no_table = static_cast<TableId>(63);

// In the order of CodedIndex.
constexpr CodedTargets coded_targets[] = {
    {type_def, type_ref, type_spec},
    {field, param, property},
    {method_def,        field,         type_ref,
     type_def,          param,         interface_impl,
     member_ref,        module,        decl_security,
     property,          event,         stand_alone_sig,
     module_ref,        type_spec,     assembly,
     assembly_ref,      file,          exported_type,
     manifest_resource, generic_param, generic_param_constraint,
     method_spec},
    {field, param},
    {type_def, method_def, assembly},
    {type_def, type_ref, module_ref, method_def, type_spec},
    {event, property},
    {method_def, member_ref},
    {field, method_def},
    {file, assembly_ref, exported_type},
    {no_table, no_table, method_def, member_ref, no_table},
    {module, module_ref, assembly_ref, type_ref},
    {type_def, method_def},
    {method_def,        field,          type_ref,
     type_def,          param,          interface_impl,
     member_ref,        module,         decl_security,
     property,          event,          stand_alone_sig,
     module_ref,        type_spec,      assembly,
     assembly_ref,      file,           exported_type,
     manifest_resource, generic_param,  generic_param_constraint,
     method_spec,       document,       local_scope,
     local_variable,    local_constant, import_scope},
};

using RowCounts = std::array<uint32_t, 64>;

void read_row_counts(Cursor& cursor, uint64_t present, RowCounts& counts) {
  for (; present != 0; present &= present - 1) counts[std::countr_zero(present)] = cursor.u32();
}

unsigned width_of(ColumnType column, uint8_t heap_sizes, const RowCounts& counts) {
  bool wide = column.kind == u32;
  if (column.kind == string) wide = (heap_sizes & 1) != 0;
  if (column.kind == guid) wide = (heap_sizes & 2) != 0;
  if (column.kind == blob) wide = (heap_sizes & 4) != 0;
  if (column.kind == row) wide = counts[column.target] > 0xffff;
  if (column.kind == coded) {
    const CodedTargets& targets = coded_targets[column.target];
    wide = std::ranges::any_of(std::span(targets.tables).first(targets.count), [&](TableId table) {
      return counts[static_cast<size_t>(table)] > 0xffffU >> targets.tag_bits();
    });
  }
  return column.kind == none ? 0 : wide ? 4 : 2;
}

Bytes sized_entry(Bytes heap, uint32_t offset) {
  Cursor cursor(heap, offset);
  const uint32_t size = read_compressed(cursor);
  return cursor.take(size);
}

}  // namespace

Token decode_coded_index(CodedIndex kind, uint32_t value) {
  const CodedTargets& targets = coded_targets[static_cast<size_t>(kind)];
  const uint32_t tag = value & ((1U << targets.tag_bits()) - 1);
  return {tag < targets.count ? targets.tables[tag] : no_table, value >> targets.tag_bits()};
}

uint32_t encode_coded_index(CodedIndex kind, Token token) {
  const CodedTargets& targets = coded_targets[static_cast<size_t>(kind)];
  const auto tag = std::ranges::find(targets.tables, token.table) - targets.tables.begin();
  return token.row << targets.tag_bits() | static_cast<uint32_t>(tag);
}

int32_t read_compressed_signed(Cursor& cursor) {
  const uint64_t start = cursor.position();
  const uint32_t rotated = read_compressed(cursor);
  const uint64_t size = cursor.position() - start;
  const unsigned magnitude_bits = size == 1 ? 6 : size == 2 ? 13 : 28;
  return static_cast<int32_t>((rotated >> 1) - ((rotated & 1) << magnitude_bits));
}

MetadataTables::MetadataTables(Bytes root) {
  read_streams(root.named("metadata"));
  lay_out_tables();
}

void MetadataTables::read_streams(Bytes root) {
  if (!has_signature(root)) root.fail(0, "no metadata signature");
  Cursor cursor(root, 12);
  cursor.skip(cursor.u32());  // the runtime's version
  cursor.skip(2);
  for (uint16_t count = cursor.u16(); count > 0; --count) {
    const uint32_t offset = cursor.u32();
    const uint32_t size = cursor.u32();
    const Bytes stream = root.clipped(offset, size);
    is_cut_short_ |= stream.size() < size;
    const std::string_view name = cursor.c_string();
    cursor.align(4);
    if (name == "#~" || name == "#-") tables_ = stream.named("metadata tables");
    if (name == "#Strings") strings_ = stream.named("metadata strings");
    if (name == "#US") user_strings_ = stream.named("string literals");
    if (name == "#Blob") blobs_ = stream.named("metadata blobs");
    if (name == "#GUID") guids_ = stream.named("metadata GUIDs");
    if (name == "#Pdb") pdb_ = stream.named("PDB stream");
  }
  if (tables_.empty()) root.fail(0, "no table stream");
}

void MetadataTables::lay_out_tables() {
  RowCounts counts{};
  if (!pdb_.empty()) {
    // A PDB's columns point into its assembly's tables, whose sizes it repeats.
    Cursor cursor(pdb_, 32);
    read_row_counts(cursor, pdb_.u64(24), counts);
  }
  const uint8_t heap_sizes = tables_.u8(6);
  const uint64_t present = tables_.u64(8);
  Cursor cursor(tables_, 24);
  read_row_counts(cursor, present, counts);
  constexpr uint8_t has_extra_word = 0x40;
  uint64_t start = cursor.position() + ((heap_sizes & has_extra_word) != 0 ? 4 : 0);

  for (const TableSchema& schema : schemas) {
    const auto index = static_cast<size_t>(schema.table);
    if ((present >> index & 1) == 0) continue;
    Layout& table = layouts_[index];
    for (size_t i = 0; i < most_columns; ++i) {
      table.offsets[i + 1] = table.offsets[i] + width_of(schema.columns[i], heap_sizes, counts);
    }
    table.row_size = table.offsets.back();
    table.start = start;
    // Of a table that is cut short, keep the rows that are there.
    table.rows =
        tables_.clipped(start, uint64_t{counts[index]} * table.row_size).size() / table.row_size;
    start += uint64_t{counts[index]} * table.row_size;
  }
}

Guid MetadataTables::guid(Column column, uint32_t row) const {
  const uint32_t index = cell(column, row);
  return index == 0 ? Guid{} : guids_.read<Guid>(uint64_t{index - 1} * sizeof(Guid));
}

uint32_t MetadataTables::lower_bound(Column column, uint32_t value) const {
  return 1 + partition_index(row_count(column.table),
                             [&](uint32_t index) { return cell(column, index + 1) < value; });
}

RowRange MetadataTables::equal_rows(Column column, uint32_t value) const {
  const uint32_t first = lower_bound(column, value);
  uint32_t end = first;
  while (end <= row_count(column.table) && cell(column, end) == value) ++end;
  return {first, end};
}

RowRange MetadataTables::list(Column column, uint32_t row, TableId target) const {
  const uint32_t limit = row_count(target) + 1;
  const uint32_t end =
      row < row_count(column.table) ? std::min(cell(column, row + 1), limit) : limit;
  return {std::min(cell(column, row), end), end};
}

Bytes MetadataTables::blob_at(uint32_t offset) const {
  return offset == 0 ? blobs_.slice(0, 0) : sized_entry(blobs_, offset);
}

Bytes MetadataTables::user_string(uint32_t offset) const {
  const Bytes entry = sized_entry(user_strings_, offset);
  return entry.slice(0, entry.size() & ~size_t{1});  // without the flag byte at the end
}

void MetadataTables::fail_row(TableId table, uint32_t row) const {
  tables_.fail(layout(table).start,
               format("token {:#010x} names no row", Token{table, row}.value()));
}

}  // namespace aotscope::clr
