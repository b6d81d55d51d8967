#pragma once

#include <cstdint>

#include "base/cursor.h"

// The integers of DWARF and DEX: seven bits a byte, the low ones first, and the top bit set in all
// but the last byte. Linkers may pad one with zeros, so bits past the 64th are dropped.

namespace aotscope {

inline uint64_t read_leb128(Cursor& cursor, bool is_signed) {
  constexpr unsigned most_bits = 7 * 16;
  uint64_t value = 0;
  for (unsigned shift = 0; shift < most_bits;) {
    const uint8_t byte = cursor.u8();
    if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if (byte < 0x80) {
      return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | ~uint64_t{0} << shift : value;
    }
  }
  cursor.fail("a number has no end");
}

inline uint64_t read_uleb128(Cursor& cursor) { return read_leb128(cursor, false); }

inline int64_t read_sleb128(Cursor& cursor) {
  return static_cast<int64_t>(read_leb128(cursor, true));
}

}  // namespace aotscope
