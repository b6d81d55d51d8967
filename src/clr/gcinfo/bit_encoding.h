#pragma once

#include <cstdint>

#include "base/bit_cursor.h"
#include "isa/cpu.h"

// On x64, arm64 and arm, GC info is a stream of bits. A number is cut into groups, the lowest
// first, and each group is followed by a bit that says whether another comes. How wide the groups
// are depends on the field and the CPU.

namespace aotscope::clr {

struct BitEncoding {
  // Code lengths, and from version 4 code offsets, are stored divided by the instruction alignment;
  // stack offsets by the pointer size.
  uint8_t code_shift;
  uint8_t stack_shift;
  uint8_t fat_return_kind_bits;

  // Group widths.
  uint8_t code_length;
  uint8_t header_slot;
  uint8_t frame_register;
  uint8_t edit_and_continue;
  uint8_t safepoint_count;
  uint8_t range_count;
  uint8_t range_gap;
  uint8_t register_count;
  uint8_t stack_slot_count;
  uint8_t untracked_count;
  uint8_t register_number;
  uint8_t register_delta;

  // Group widths that are the same on every CPU.
  static constexpr unsigned prolog_size = 5;
  static constexpr unsigned epilog_size = 3;
  static constexpr unsigned outgoing_area = 3;
  static constexpr unsigned range_length = 6;
  static constexpr unsigned stack_offset = 6;
  static constexpr unsigned stack_delta = 4;
  static constexpr unsigned pointer_width = 3;
  static constexpr unsigned short_run = 2;
  static constexpr unsigned long_run = 4;

  // Interruptible code is described 64 offsets at a time.
  static constexpr unsigned chunk_bits = 6;
  static constexpr unsigned chunk_size = 1 << chunk_bits;
};

// `arch` is not x86.
const BitEncoding& bit_encoding(Arch arch);

// Like the runtime, these keep the low 32 bits of a wider number.
inline uint32_t read_unsigned(BitCursor& bits, unsigned width) {
  const uint64_t more = uint64_t{1} << width;
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += width) {
    const uint64_t group = bits.bits(width + 1);
    value |= (group & (more - 1)) << shift;
    if ((group & more) == 0) return static_cast<uint32_t>(value);
  }
  bits.fail("a number does not end");
}

inline int32_t read_signed(BitCursor& bits, unsigned width) {
  const uint64_t start = bits.position();
  const uint32_t value = read_unsigned(bits, width);
  const auto length = static_cast<unsigned>(bits.position() - start) / (width + 1) * width;
  const unsigned unused = length < 32 ? 32 - length : 0;
  return static_cast<int32_t>(value << unused) >> unused;
}

}  // namespace aotscope::clr
