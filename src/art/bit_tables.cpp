#include "art/bit_tables.h"

#include <array>

#include "base/limits.h"

namespace aotscope::art {
namespace {

constexpr unsigned most_columns = 8;

uint32_t finish_number(BitCursor& cursor, uint64_t first_bits) {
  constexpr unsigned largest_short = 11;
  const auto start = static_cast<unsigned>(first_bits & 15);
  return start <= largest_short ? start
                                : static_cast<uint32_t>(cursor.bits((start - largest_short) * 8));
}

uint32_t read_number(BitCursor& cursor) { return finish_number(cursor, cursor.bits(4)); }

// From 183 the first four bits of all the numbers in a group come first.
void read_numbers(BitCursor& cursor, CodeFormat format, std::span<uint32_t> out) {
  if (format == CodeFormat::bit_tables) {
    for (uint32_t& number : out) number = read_number(cursor);
    return;
  }
  uint64_t starts = cursor.bits(static_cast<unsigned>(out.size()) * 4);
  for (uint32_t& number : out) {
    number = finish_number(cursor, starts);
    starts >>= 4;
  }
}

struct Preamble {
  uint32_t dex_registers = 0;
  uint32_t table_flags = 0;  // a bit for each table that is present, then for each that is shared
};

Preamble read_preamble(BitCursor& cursor, CodeFormat format, MethodHeader& header) {
  constexpr uint32_t stack_alignment = 16;
  // Flags and the code's size come before the frame in the versions that have them.
  const size_t frame = format == CodeFormat::bit_tables       ? 0
                       : format == CodeFormat::flagged_tables ? 1
                                                              : 2;
  std::array<uint32_t, 7> numbers{};
  read_numbers(cursor, format, std::span(numbers).first(frame == 0 ? 4 : frame + 5));
  if (format == CodeFormat::sized_tables) header.code_size = numbers[1];
  header.frame_size = numbers[frame] * stack_alignment;
  header.core_spills = numbers[frame + 1];
  header.float_spills = numbers[frame + 2];
  return {numbers[frame + 3], numbers[frame + 4]};
}

class BitTable {
 public:
  // Leaves the cursor after the table.
  void read(BitCursor& cursor, CodeFormat format, unsigned columns, bool holds_masks) {
    std::array<uint32_t, 1 + most_columns> numbers{};
    if (format != CodeFormat::bit_tables) {
      read_numbers(cursor, format, std::span(numbers).first(1 + columns));
    } else if ((numbers[0] = read_number(cursor)) != 0) {
      read_numbers(cursor, format, std::span(numbers).subspan(1, columns));
    }
    rows_ = numbers[0];
    for (unsigned column = 0; column < columns; ++column) {
      widths_[column] = numbers[1 + column];
      if (widths_[column] > (holds_masks ? Limits::gc_slots : 32))
        cursor.fail("a column is too wide");
      starts_[column] = row_bits_;
      row_bits_ += widths_[column];
    }
    if (uint64_t{rows_} * row_bits_ > cursor.remaining()) cursor.fail("a table is cut short");
    first_row_ = cursor;
    cursor.skip(uint64_t{rows_} * row_bits_);
  }

  uint32_t rows() const { return rows_; }
  uint32_t row_bits() const { return row_bits_; }
  BitCursor row(uint32_t index) const {
    if (index >= rows_) first_row_.fail("an index is past the end of its table");
    BitCursor cursor = first_row_;
    cursor.skip(uint64_t{index} * row_bits_);
    return cursor;
  }
  // no_value if the cell is empty, or the table has no such column.
  uint32_t get(uint32_t index, unsigned column) const {
    BitCursor cursor = row(index);
    cursor.skip(starts_[column]);
    return static_cast<uint32_t>(cursor.bits(widths_[column])) - 1;
  }

 private:
  BitCursor first_row_;
  uint32_t rows_ = 0;
  uint32_t row_bits_ = 0;
  std::array<uint32_t, most_columns> starts_{};
  std::array<uint32_t, most_columns> widths_{};
};

// The tables in their order, and the columns of each.
enum TableName : uint8_t {
  maps,
  register_masks,
  stack_masks,
  inlining,
  methods,
  change_masks,
  changes,
  places,
  table_count
};
enum MapColumn : uint8_t {
  map_kind,
  map_offset,
  map_dex_pc,
  map_register_mask,
  map_stack_mask,
  map_inlining,
  map_change_mask,
  map_changes
};
enum InliningColumn : uint8_t {
  inlining_last,
  inlining_dex_pc,
  inlining_method,
  inlining_registers = 5
};
enum MethodColumn : uint8_t { method_index, method_dex_kind, method_dex_file };

class Reader {
 public:
  Reader(const CompiledMethod& method, StackMaps& out) : method_(method), out_(out) {
    const Version& version = method.oat.version();
    // Shared tables lie before this method's.
    const Bytes all = method.oat.data().named("stack maps");
    BitCursor cursor(all, (method.header.code_info.file_offset() - all.file_offset()) * 8);
    MethodHeader frame;
    const Preamble preamble = read_preamble(cursor, version.code, frame);
    out.own_dex_registers = preamble.dex_registers;

    const unsigned method_columns = version.reaches_other_dex_files() ? 3 : 1;
    const std::array<unsigned, table_count> columns = {8, 2, 1, 6, method_columns, 1, 1, 2};
    const bool has_flags = version.code != CodeFormat::bit_tables;
    for (unsigned name = 0; name < (out.wants_values ? table_count : change_masks); ++name) {
      if (has_flags && (preamble.table_flags >> name & 1) == 0) continue;
      const bool is_shared =
          has_flags ? (preamble.table_flags >> (table_count + name) & 1) != 0 : cursor.bit();
      BitCursor shared = cursor;
      if (is_shared) {
        const uint32_t distance = read_number(cursor);
        if (distance > shared.position()) cursor.fail("a shared table is before the file's start");
        shared.seek(shared.position() - distance);
      }
      tables_[name].read(is_shared ? shared : cursor, version.code, columns[name],
                         name == stack_masks || name == change_masks);
    }
  }

  void read() {
    const BitTable& table = tables_[maps];
    const uint32_t count = method_.checked_map_count(table.rows());
    const uint64_t unit = method_.instruction_alignment();
    if (out_.wants_values) current_.assign(tables_[change_masks].row_bits(), {});
    for (uint32_t row = 0; row < count; ++row) {
      const uint32_t kind = table.get(row, map_kind) + 1;
      if (kind > static_cast<uint32_t>(StackMap::Kind::debug)) {
        table.row(row).fail("a stack map is of no known kind");
      }
      out_.add(table.get(row, map_offset) * unit, table.get(row, map_dex_pc),
               static_cast<StackMap::Kind>(kind));
      const uint32_t dex_registers = read_inlining(table.get(row, map_inlining));
      if (!out_.wants_values) continue;
      read_masks(row);
      read_dex_registers(row, dex_registers);
    }
  }

 private:
  // Returns how many dex registers all the frames have together.
  uint32_t read_inlining(uint32_t row) {
    if (row == no_value) return *out_.own_dex_registers;
    const BitTable& table = tables_[inlining];
    for (;; ++row) {
      InlinedMethod frame{.dex_pc = table.get(row, inlining_dex_pc)};
      if (const uint32_t method = table.get(row, inlining_method); method != no_value) {
        frame.method = tables_[methods].get(method, method_index);
        frame.dex_file = tables_[methods].get(method, method_dex_file);
        frame.on_boot_class_path =
            frame.dex_file != no_value && tables_[methods].get(method, method_dex_kind) == 0;
      }
      out_.add_inlined(frame);
      if (table.get(row, inlining_last) != 0) return table.get(row, inlining_registers);
    }
  }

  void read_masks(uint32_t row) {
    if (const uint32_t mask = tables_[maps].get(row, map_register_mask); mask != no_value) {
      const BitTable& table = tables_[register_masks];
      out_.entries.back().register_mask = table.get(mask, 0) << table.get(mask, 1) % max_registers;
    }
    if (const uint32_t mask = tables_[maps].get(row, map_stack_mask); mask != no_value) {
      out_.add_stack_mask(tables_[stack_masks].row(mask), tables_[stack_masks].row_bits());
    }
  }

  // A map lists only the dex registers that have moved since the maps before it.
  void read_dex_registers(uint32_t row, uint32_t count) {
    uint32_t change = tables_[maps].get(row, map_changes);
    if (change == no_value) return;
    if (const uint32_t index = tables_[maps].get(row, map_change_mask); index != no_value) {
      BitCursor mask = tables_[change_masks].row(index);
      for_each_set_bit(mask, tables_[change_masks].row_bits(), [&](uint32_t number) {
        current_[number] = place(tables_[changes].get(change++, 0));
      });
    }
    const std::span<DexRegister> added = out_.add_dex_registers(count);
    std::copy_n(current_.begin(), std::min(added.size(), current_.size()), added.begin());
  }

  DexRegister place(uint32_t row) const {
    if (row == no_value) return {};
    const uint32_t kind = tables_[places].get(row, 0) + 1;
    if (kind > static_cast<uint32_t>(DexRegister::Kind::in_float_register_high)) {
      tables_[places].row(row).fail("a dex register is in no known kind of place");
    }
    const auto known = static_cast<DexRegister::Kind>(kind);
    const uint32_t value = tables_[places].get(row, 1);
    return {known, static_cast<int32_t>(known == DexRegister::Kind::stack ? value * 4 : value)};
  }

  const CompiledMethod& method_;
  StackMaps& out_;
  std::array<BitTable, table_count> tables_;
  std::vector<DexRegister> current_;
};

}  // namespace

void read_bit_table_frame(CodeFormat format, MethodHeader& header) {
  BitCursor cursor(header.code_info);
  read_preamble(cursor, format, header);
}

void decode_bit_tables(const CompiledMethod& method, StackMaps& out) { Reader(method, out).read(); }

}  // namespace aotscope::art
