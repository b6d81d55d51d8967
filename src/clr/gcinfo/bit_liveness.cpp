// What follows the header of GC info on x64, arm64 and arm:
//
//   safepoints   their offsets, each just wide enough for the code length
//   ranges       the gap before each and its length
//   slots        registers, tracked stack slots, untracked stack slots
//   live sets    a bit for each tracked slot at each safepoint, or a pointer for each safepoint
//                into a pool of sets that may be run-length coded
//   chunks       liveness in the ranges, which are laid end to end and cut every 64 offsets
//
// A chunk names the slots that are live anywhere in it, says which of them are live at its end, and
// lists for each the offsets at which it flips. So the state at its start is found backwards. A
// chunk in which nothing changes is left out.

#include "clr/gcinfo/bit_liveness.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/address.h"
#include "base/limits.h"
#include "image/gc_map.h"

namespace aotscope::clr {
namespace {

void require_bits(const BitCursor& bits, uint64_t count) {
  if (count > bits.remaining()) bits.fail("a count exceeds the data that follows");
}

void read_safepoints(BitTables& tables, GcMap& out) {
  const uint32_t length = out.code_length >> tables.offset_shift;
  const unsigned width = std::bit_width(length - 1);
  if (tables.safepoint_count > length) tables.bits.fail("more safepoints than bytes of code");
  require_bits(tables.bits, uint64_t{tables.safepoint_count} * width);
  out.safepoints.resize(tables.safepoint_count);
  uint32_t previous = 0;
  for (LivePoint& point : out.safepoints) {
    point.offset = static_cast<uint32_t>(tables.bits.bits(width) << tables.offset_shift) +
                   out.header.return_address_bias;
    if (point.offset < previous || point.offset > out.code_length) {
      tables.bits.fail("a safepoint is out of order or outside the method");
    }
    previous = point.offset;
  }
}

// Returns their total length, as stored.
uint32_t read_ranges(BitTables& tables, GcMap& out) {
  const unsigned shift = tables.offset_shift;
  uint64_t end = 0;
  uint32_t total = 0;
  for (uint32_t i = 0; i < tables.range_count; ++i) {
    const uint64_t start = end + read_unsigned(tables.bits, tables.encoding.range_gap);
    end = start + read_unsigned(tables.bits, BitEncoding::range_length) + 1;
    if (end << shift > out.code_length) tables.bits.fail("a range ends outside the method");
    total += static_cast<uint32_t>(end - start);
    out.ranges.push_back(
        {{static_cast<uint32_t>(start << shift), static_cast<uint32_t>(end << shift)}});
  }
  return total;
}

// Slots are sorted with the plain ones last. After a plain slot only a distance is stored.
constexpr uint64_t plain = 0;
constexpr uint64_t no_slot_yet = 4;

void set_flags(uint64_t flags, GcSlot& slot) {
  slot.interior = (flags & 1) != 0;
  slot.pinned = (flags & 2) != 0;
}

void read_registers(BitTables& tables, std::span<GcSlot> slots) {
  uint64_t flags = no_slot_yet;
  uint64_t number = 0;
  for (GcSlot& slot : slots) {
    if (flags == plain) {
      number += uint64_t{read_unsigned(tables.bits, tables.encoding.register_delta)} + 1;
    } else {
      number = read_unsigned(tables.bits, tables.encoding.register_number);
      flags = tables.bits.bits(2);
    }
    if (number >= tables.cpu.registers.size()) tables.bits.fail("a register does not exist");
    slot.location.value = static_cast<int32_t>(number);
    set_flags(flags, slot);
  }
}

void read_stack_slots(BitTables& tables, std::span<GcSlot> slots, bool tracked) {
  using enum Location::Base;
  static constexpr Location::Base bases[] = {caller_sp, sp, fp};
  uint64_t flags = no_slot_yet;
  uint32_t offset = 0;
  for (GcSlot& slot : slots) {
    const uint64_t base = tables.bits.bits(2);
    if (base >= std::size(bases)) tables.bits.fail("a stack slot has an unknown base");
    if (flags == plain) {
      offset += read_unsigned(tables.bits, BitEncoding::stack_delta);
    } else {
      offset = static_cast<uint32_t>(read_signed(tables.bits, BitEncoding::stack_offset));
      flags = tables.bits.bits(2);
    }
    slot.location = {bases[base], static_cast<int32_t>(offset << tables.encoding.stack_shift)};
    slot.tracked = tracked;
    set_flags(flags, slot);
  }
}

// Returns how many are tracked.
uint32_t read_slots(BitTables& tables, GcMap& out) {
  BitCursor& bits = tables.bits;
  const uint64_t registers = bits.bit() ? read_unsigned(bits, tables.encoding.register_count) : 0;
  uint64_t tracked = registers;
  uint64_t untracked = 0;
  if (bits.bit()) {
    tracked += read_unsigned(bits, tables.encoding.stack_slot_count);
    untracked = read_unsigned(bits, tables.encoding.untracked_count);
  }
  if (tracked + untracked > Limits::gc_slots) bits.fail("too many slots");
  require_bits(bits, 2 * (tracked + untracked));
  out.slots.resize(tracked + untracked);
  const std::span slots(out.slots);
  read_registers(tables, slots.first(registers));
  read_stack_slots(tables, slots.first(tracked).subspan(registers), true);
  read_stack_slots(tables, slots.subspan(tracked), false);
  return static_cast<uint32_t>(tracked);
}

// These two add to a set that is empty.
void read_plain_set(BitCursor& bits, uint32_t slots, uint64_t* set) {
  for (uint32_t at = 0; at < slots; at += 32) {
    set[at / 64] |= bits.bits(std::min(slots - at, 32U)) << at % 64;
  }
}

void read_set(BitCursor& bits, uint32_t slots, uint64_t* set) {
  if (!bits.bit()) return read_plain_set(bits, slots, set);
  // Runs of absent and present slots alternate. Only the first may be empty.
  const bool dense = bits.bit();
  const unsigned absent_width = dense ? BitEncoding::short_run : BitEncoding::long_run;
  const unsigned present_width = dense ? BitEncoding::long_run : BitEncoding::short_run;
  uint64_t at = read_unsigned(bits, absent_width);
  for (bool present = true; at < slots; present = !present) {
    const uint64_t end = at + read_unsigned(bits, present ? present_width : absent_width) + 1;
    if (present && end <= slots) {
      for (; at < end; at = (at | 63) + 1) {
        set[at / 64] |= ~uint64_t{0} >> (64 - std::min<uint64_t>(end - at, 64)) << at % 64;
      }
    }
    at = end;
  }
  if (at != slots) bits.fail("a live set has more slots than its method");
}

// A row of fixed-width pointers, which count bits from the next whole byte after it.
class PointerTable {
 public:
  PointerTable(const BitCursor& bits, uint32_t count, uint64_t width)
      : pointers_(bits), width_(static_cast<unsigned>(width)) {
    if (width > 32) bits.fail("a pointer is too wide");
    require_bits(bits, count * width);
    pool_ = align_up(bits.position() + count * width, 8);
  }

  uint32_t next() { return static_cast<uint32_t>(pointers_.bits(width_)); }

  // Only forwards: if entries could overlap, a small input could be read over and over.
  void follow(uint32_t pointer, BitCursor& bits) const {
    if (pool_ + pointer < bits.position()) bits.fail("two live sets overlap");
    bits.seek(pool_ + pointer);
  }

 private:
  BitCursor pointers_;
  unsigned width_;
  uint64_t pool_ = 0;
};

void read_safepoint_sets(BitCursor& bits, uint32_t slots, GcMap& out) {
  const auto count = static_cast<uint32_t>(out.safepoints.size());
  const auto words_of = [&](LiveSetId id) {
    return &out.live_words[size_t{id} * out.words_per_set];
  };
  if (!bits.bit()) {
    require_bits(bits, uint64_t{count} * slots);
    LiveSetId id = out.add_live_sets(count);
    for (LivePoint& point : out.safepoints) {
      point.live = id++;
      read_plain_set(bits, slots, words_of(point.live));
    }
    return;
  }
  const uint64_t width = uint64_t{read_unsigned(bits, BitEncoding::pointer_width)} + 1;
  PointerTable table(bits, count, width);
  thread_local std::vector<uint32_t> pointers;
  pointers.clear();
  for (LivePoint& point : out.safepoints) point.live = pointers.emplace_back(table.next());
  std::ranges::sort(pointers);
  pointers.erase(std::unique(pointers.begin(), pointers.end()), pointers.end());
  for (const uint32_t pointer : pointers) {
    table.follow(pointer, bits);
    read_set(bits, slots, words_of(out.add_live_sets()));
  }
  // These are the map's first sets, so a pointer's rank is its set's id.
  for (LivePoint& point : out.safepoints) {
    point.live =
        static_cast<LiveSetId>(std::ranges::lower_bound(pointers, point.live) - pointers.begin());
  }
}

// Takes live sets at positions in the ranges laid end to end, and lists the changes in each range.
class ChangeWriter {
 public:
  ChangeWriter(GcMap& out, unsigned offset_shift) : out_(out), shift_(offset_shift) {}

  // Positions ascend, and the first is 0.
  void add(uint32_t position, const uint64_t* set) {
    if (position > 0 && out_.live_set_equals(current_, set)) return;
    open_ranges_before(position);
    current_ = out_.add_live_set(set);
    if (position == opened_length_) return;
    InterruptibleRange& range = out_.ranges[opened_ - 1];
    out_.changes.push_back({range.range.end - ((opened_length_ - position) << shift_), current_});
    ++range.change_count;
  }

  void finish() { open_ranges_before(UINT32_MAX); }

 private:
  void open_ranges_before(uint32_t position) {
    for (; opened_length_ < position && opened_ < out_.ranges.size(); ++opened_) {
      InterruptibleRange& range = out_.ranges[opened_];
      range.first_change = static_cast<uint32_t>(out_.changes.size());
      range.change_count = 1;
      out_.changes.push_back({range.range.start, current_});
      opened_length_ += (range.range.end - range.range.start) >> shift_;
    }
  }

  GcMap& out_;
  unsigned shift_;
  size_t opened_ = 0;
  uint32_t opened_length_ = 0;
  LiveSetId current_ = 0;
};

// One chunk at a time, as a live set and the slots that flip at each offset.
class Chunk {
 public:
  Chunk(std::vector<uint64_t>& memory, uint32_t slots, size_t words)
      : slots_(slots), words_(words) {
    memory.assign((BitEncoding::chunk_size + 2) * words, 0);
    live_ = memory.data();
    named_ = live_ + words;
    flips_ = named_ + words;
  }

  const uint64_t* live() const { return live_; }

  // Finds the state before the chunk's first flip. Returns a bit for each offset that has one.
  uint64_t read(BitCursor& bits) {
    std::fill_n(live_, 2 * words_, 0);
    read_set(bits, slots_, named_);
    const std::span<const uint64_t> named(named_, words_);
    BitCursor live_at_end = bits;
    for (const uint64_t word : named) bits.skip(std::popcount(word));
    uint64_t offsets = 0;
    for_each_slot(named, [&](uint32_t slot) {
      uint64_t live = live_at_end.bits(1);
      for (; bits.bit(); live ^= 1) {
        const uint64_t offset = bits.bits(BitEncoding::chunk_bits);
        offsets |= uint64_t{1} << offset;
        flips_[offset * words_ + slot / 64] ^= uint64_t{1} << slot % 64;
      }
      live_[slot / 64] |= live << slot % 64;
    });
    return offsets;
  }

  void flip_at(unsigned offset) {
    for (size_t i = 0; i < words_; ++i) live_[i] ^= std::exchange(flips_[offset * words_ + i], 0);
  }

 private:
  uint32_t slots_;
  size_t words_;
  uint64_t* live_;
  uint64_t* named_;
  uint64_t* flips_;
};

void read_chunks(BitCursor& bits, uint32_t slots, uint32_t length, size_t words,
                 ChangeWriter& changes) {
  thread_local std::vector<uint64_t> memory;
  Chunk chunk(memory, slots, words);
  const uint32_t width = read_unsigned(bits, BitEncoding::pointer_width);
  if (width == 0) return changes.add(0, chunk.live());
  PointerTable table(bits, (length - 1) / BitEncoding::chunk_size + 1, width);
  for (uint32_t start = 0; start < length; start += BitEncoding::chunk_size) {
    uint64_t offsets = start == 0 ? 1 : 0;
    if (const uint32_t pointer = table.next(); pointer != 0) {
      table.follow(pointer - 1, bits);
      offsets = chunk.read(bits) | 1;
    }
    for (; offsets != 0; offsets &= offsets - 1) {
      const unsigned offset = std::countr_zero(offsets);
      chunk.flip_at(offset);
      if (start + offset < length) changes.add(start + offset, chunk.live());
    }
  }
}

}  // namespace

void decode_bit_liveness(BitTables tables, GcMap& out) {
  read_safepoints(tables, out);
  const uint32_t length = read_ranges(tables, out);
  const uint32_t tracked = read_slots(tables, out);
  out.size_live_sets(tracked);
  if (tracked > 0 && !out.safepoints.empty()) read_safepoint_sets(tables.bits, tracked, out);
  ChangeWriter changes(out, tables.offset_shift);
  if (tracked > 0 && length > 0)
    read_chunks(tables.bits, tracked, length, out.words_per_set, changes);
  changes.finish();
}

}  // namespace aotscope::clr
