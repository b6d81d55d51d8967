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
  // A cell is no_value if it is empty, or the table has no such column.
  template <size_t columns>
  std::array<uint32_t, columns> cells(uint32_t index) const {
    BitCursor cursor = row(index);
    std::array<uint32_t, columns> values;
    const bool fits = row_bits_ <= BitCursor::max_width;
    uint64_t bits = fits ? cursor.bits(row_bits_) : 0;
    for (size_t column = 0; column < columns; ++column) {
      const uint32_t width = widths_[column];
      if (!fits) bits = cursor.bits(width);
      values[column] = static_cast<uint32_t>(bits & ((uint64_t{1} << width) - 1)) - 1;
      bits >>= width;
    }
    return values;
  }

 private:
  BitCursor first_row_;
  uint32_t rows_ = 0;
  uint32_t row_bits_ = 0;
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
using MapRow = std::array<uint32_t, most_columns>;
enum InliningColumn : uint8_t {
  inlining_last,
  inlining_dex_pc,
  inlining_method,
  inlining_registers = 5
};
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
    out_.latest_dex_registers.assign(tables_[change_masks].row_bits(), {});
    for (uint32_t row = 0; row < count; ++row) {
      const MapRow map = table.cells<most_columns>(row);
      const uint32_t kind = map[map_kind] + 1;
      if (kind > static_cast<uint32_t>(StackMap::Kind::debug)) {
        table.row(row).fail("a stack map is of no known kind");
      }
      out_.add(map[map_offset] * unit, map[map_dex_pc], static_cast<StackMap::Kind>(kind));
      const uint32_t dex_registers = read_inlining(map[map_inlining]);
      if (!out_.wants_values) continue;
      read_masks(map);
      read_dex_registers(map, dex_registers);
    }
  }

 private:
  // Returns how many dex registers all the frames have together.
  uint32_t read_inlining(uint32_t row) {
    if (row == no_value) return *out_.own_dex_registers;
    for (;; ++row) {
      const auto cells = tables_[inlining].cells<6>(row);
      InlinedMethod frame{.dex_pc = cells[inlining_dex_pc]};
      if (cells[inlining_method] != no_value) {
        const auto [index, dex_kind, dex_file] = tables_[methods].cells<3>(cells[inlining_method]);
        frame = {index, frame.dex_pc, dex_file, dex_file != no_value && dex_kind == 0};
      }
      out_.add_inlined(frame);
      if (cells[inlining_last] != 0) return cells[inlining_registers];
    }
  }

  void read_masks(const MapRow& map) {
    if (const uint32_t mask = map[map_register_mask]; mask != no_value) {
      const auto [bits, shift] = tables_[register_masks].cells<2>(mask);
      out_.entries.back().register_mask = bits << shift % max_registers;
    }
    if (const uint32_t mask = map[map_stack_mask]; mask != no_value) {
      out_.add_stack_mask(tables_[stack_masks].row(mask), tables_[stack_masks].row_bits());
    }
  }

  // A map lists only the dex registers that have moved since the maps before it.
  void read_dex_registers(const MapRow& map, uint32_t count) {
    std::vector<DexRegister>& latest = out_.latest_dex_registers;
    uint32_t change = map[map_changes];
    if (change == no_value) return;
    if (const uint32_t index = map[map_change_mask]; index != no_value) {
      BitCursor mask = tables_[change_masks].row(index);
      for_each_set_bit(mask, tables_[change_masks].row_bits(), [&](uint32_t number) {
        latest[number] = place(tables_[changes].cells<1>(change++)[0]);
      });
    }
    const std::span<DexRegister> added = out_.add_dex_registers(count);
    std::copy_n(latest.begin(), std::min(added.size(), latest.size()), added.begin());
  }

  DexRegister place(uint32_t row) const {
    if (row == no_value) return {};
    const auto [stored_kind, value] = tables_[places].cells<2>(row);
    const uint32_t kind = stored_kind + 1;
    if (kind > static_cast<uint32_t>(DexRegister::Kind::in_float_register_high)) {
      tables_[places].row(row).fail("a dex register is in no known kind of place");
    }
    const auto known = static_cast<DexRegister::Kind>(kind);
    return {known, static_cast<int32_t>(known == DexRegister::Kind::stack ? value * 4 : value)};
  }

  const CompiledMethod& method_;
  StackMaps& out_;
  std::array<BitTable, table_count> tables_;
};

}  // namespace

void read_bit_table_frame(CodeFormat format, MethodHeader& header) {
  BitCursor cursor(header.code_info);
  read_preamble(cursor, format, header);
}

void decode_bit_tables(const CompiledMethod& method, StackMaps& out) { Reader(method, out).read(); }

}  // namespace aotscope::art
