#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace aotscope::clr {

// Integers in half bytes, the low half first. Each nibble has three bits of the number, the high
// ones first, and a fourth that says whether more follow.
class NibbleReader {
 public:
  explicit NibbleReader(Bytes bytes) : bytes_(bytes) {}

  uint32_t read() {
    constexpr unsigned longest = 11;
    uint32_t value = 0;
    for (unsigned count = 0; count < longest; ++count, ++position_) {
      const unsigned nibble = bytes_.u8(position_ / 2) >> (position_ % 2 * 4);
      value = value << 3 | (nibble & 7);
      if ((nibble & 8) == 0) {
        ++position_;
        return value;
      }
    }
    fail("a number is too long");
  }

  // The sign is the lowest bit.
  int32_t read_signed() {
    const uint32_t value = read();
    const auto magnitude = static_cast<int32_t>(value >> 1);
    return (value & 1) != 0 ? -magnitude : magnitude;
  }

  // A count of items that take at least a nibble each.
  uint32_t read_count() {
    const uint32_t count = read();
    if (count > 2 * bytes_.size()) fail("a count exceeds the data that follows");
    return count;
  }

  // From the next whole byte.
  Bytes rest() const { return bytes_.from((position_ + 1) / 2); }

  [[noreturn]] void fail(std::string_view cause) const { bytes_.fail(position_ / 2, cause); }

 private:
  Bytes bytes_;
  uint64_t position_ = 0;
};

}  // namespace aotscope::clr
