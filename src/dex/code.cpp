#include "dex/code.h"

#include <algorithm>
#include <bit>

#include "base/address.h"
#include "base/leb128.h"
#include "base/search.h"

namespace aotscope::dex {
namespace {

struct TryItem {
  uint32_t start;
  uint16_t length;
  uint16_t handlers;
};

enum LineOpcode : uint8_t {
  end_sequence,
  advance_pc,
  advance_line,
  start_local,
  start_local_extended,
  end_local,
  restart_local,
  prologue_end,
  epilogue_begin,
  set_file,
  first_special,
};

// How many numbers follow each opcode that changes neither the pc nor the line.
constexpr uint8_t skipped_operands[first_special] = {0, 0, 0, 3, 4, 1, 1, 0, 0, 1};

}  // namespace

uint32_t line_at(std::span<const LineEntry> lines, uint32_t pc) {
  const auto after = std::ranges::upper_bound(lines, pc, {}, &LineEntry::pc);
  if (lines.empty()) return 0;
  return after == lines.begin() ? after->line : after[-1].line;
}

std::optional<Code> Code::of(const DexFile& file, uint32_t method) {
  const uint32_t offset = file.definition(method).code_offset;
  if (offset == 0) return std::nullopt;
  Code code(file, method);
  code.bytecode_ =
      file.is_compact() ? code.read_compact_header(offset) : code.read_standard_header(offset);
  file.data().require(code.bytecode_, uint64_t{code.length_} * 2);
  code.tries_ = align_up(code.bytecode_ + uint64_t{code.length_} * 2, 4);
  return code;
}

uint64_t Code::read_standard_header(uint64_t offset) {
  const Bytes header = file_->data().named("dex code item").slice(offset, 16);
  registers_ = header.u16(0);
  arguments_ = header.u16(2);
  try_count_ = header.u16(6);
  line_table_ = header.u32(8);
  length_ = header.u32(12);
  return offset + header.size();
}

// Two words hold the low bits of each count. Flags say which counts have more in the words before.
uint64_t Code::read_compact_header(uint64_t offset) {
  const Bytes data = file_->data().named("dex code item");
  const uint32_t counts = data.u16(offset);
  const uint32_t flags = data.u16(offset + 2);
  uint64_t before = offset;
  const auto more = [&](unsigned flag) -> uint32_t {
    return (flags >> flag & 1) != 0 ? data.u16(before -= 2) : 0;
  };
  length_ = (flags >> 5) + more(4);
  length_ += more(4) << 16;
  registers_ = (counts >> 12) + more(0);
  arguments_ = (counts >> 8 & 15) + more(1);
  more(2);  // outgoing arguments
  try_count_ = (counts & 15) + more(3);
  registers_ += arguments_;
  return offset + 4;
}

// Each 16 methods have a block: a big-endian mask of those with a table, then their offsets, each
// as the distance from the last.
uint32_t Code::compact_line_table() const {
  const Bytes& header = file_->header();
  const Bytes blocks = file_->data().named("dex line table index").from(header.u32(0x74));
  Cursor block(blocks, blocks.u32(header.u32(0x78) + uint64_t{method_ / 16} * 4));
  uint32_t mask = uint32_t{block.u8()} << 8;
  mask |= block.u8();
  const unsigned bit = method_ % 16;
  if ((mask >> bit & 1) == 0) return 0;
  uint64_t offset = header.u32(0x7c);
  for (int count = std::popcount(mask << (31 - bit)); count > 0; --count) {
    offset += read_uleb128(block);
  }
  return static_cast<uint32_t>(offset);
}

std::optional<uint32_t> Code::callee_at(uint32_t pc) const {
  constexpr uint8_t invoke_virtual = 0x6e;
  constexpr uint8_t unused = 0x73;
  constexpr uint8_t invoke_interface_range = 0x78;
  if (uint64_t{pc} + 1 >= length_) return std::nullopt;
  const Bytes instruction = file_->data().from(bytecode_ + uint64_t{pc} * 2);
  const uint8_t opcode = instruction.u8(0);
  const bool is_call =
      opcode >= invoke_virtual && opcode <= invoke_interface_range && opcode != unused;
  return is_call ? std::optional<uint32_t>(instruction.u16(2)) : std::nullopt;
}

void Code::lines(std::vector<LineEntry>& out) const {
  out.clear();
  const uint32_t offset = file_->is_compact() ? compact_line_table() : line_table_;
  if (offset == 0) return;
  // Methods may share a table, so each reads only as much as its own size can account for.
  const uint64_t most_bytes = 4096 + 64 * (uint64_t{length_} + registers_);
  Cursor cursor(file_->data().named("dex line table").from(offset).clipped(0, most_bytes));
  uint64_t line = read_uleb128(cursor);
  for (uint64_t names = read_uleb128(cursor); names > 0; --names) read_uleb128(cursor);
  for (uint64_t pc = 0; pc < length_;) {
    const uint8_t opcode = cursor.u8();
    if (opcode >= first_special) {
      constexpr unsigned line_range = 15;
      constexpr unsigned lines_back = 4;
      pc += (opcode - first_special) / line_range;
      line = line + (opcode - first_special) % line_range - lines_back;
      if (pc < length_) out.push_back({static_cast<uint32_t>(pc), static_cast<uint32_t>(line)});
    } else if (opcode == advance_pc) {
      pc += static_cast<uint32_t>(read_uleb128(cursor));
    } else if (opcode == advance_line) {
      line += static_cast<uint64_t>(read_sleb128(cursor));
    } else if (opcode == end_sequence) {
      break;
    } else {
      for (unsigned i = 0; i < skipped_operands[opcode]; ++i) read_uleb128(cursor);
    }
  }
}

std::optional<uint32_t> Code::try_at(uint32_t pc) const {
  const auto item = [&](uint32_t index) {
    return file_->data().read<TryItem>(tries_ + index * sizeof(TryItem));
  };
  const uint32_t after =
      partition_index(try_count_, [&](uint32_t index) { return item(index).start <= pc; });
  if (after == 0 || pc - item(after - 1).start >= item(after - 1).length) return std::nullopt;
  return after - 1;
}

void Code::handlers(uint32_t try_index, std::vector<Handler>& out) const {
  out.clear();
  const Bytes data = file_->data().named("dex try blocks");
  const auto item = data.read<TryItem>(tries_ + try_index * sizeof(TryItem));
  Cursor cursor(data, tries_ + try_count_ * sizeof(TryItem) + item.handlers);
  const auto next = [&] { return static_cast<uint32_t>(read_uleb128(cursor)); };
  // The number of typed handlers, negated if a handler for everything follows them.
  const int64_t count = static_cast<int32_t>(read_sleb128(cursor));
  for (uint32_t left = cursor.checked_count(count < 0 ? -count : count, 2); left > 0; --left) {
    out.push_back({next(), next()});
  }
  if (count <= 0) out.push_back({std::nullopt, next()});
}

}  // namespace aotscope::dex
