#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"

namespace aotscope {

// Reads Bytes as a stream of bits, the least significant bit of each byte first.
class BitCursor {
 public:
  static constexpr unsigned max_width = 56;

  BitCursor() = default;
  explicit BitCursor(Bytes bytes, uint64_t position = 0) : bytes_(bytes), position_(position) {}

  uint64_t position() const { return position_; }
  uint64_t remaining() const { return position_ < size() ? size() - position_ : 0; }
  void seek(uint64_t position) { position_ = position; }
  void skip(uint64_t count) { position_ += count; }

  // `width` is at most max_width.
  uint64_t bits(unsigned width) {
    const uint64_t byte = position_ / 8;
    uint64_t word = 0;
    if (byte + 8 <= bytes_.size()) [[likely]] {
      std::memcpy(&word, bytes_.data() + byte, 8);
    } else if (width > remaining()) {
      fail("the bit stream is cut short");
    } else if (width > 0) {
      std::memcpy(&word, bytes_.data() + byte, bytes_.size() - byte);
    }
    word >>= position_ % 8;
    position_ += width;
    return word & ((uint64_t{1} << width) - 1);
  }
  bool bit() { return bits(1) != 0; }

  [[noreturn]] void fail(std::string_view cause) const { bytes_.fail(position_ / 8, cause); }

 private:
  uint64_t size() const { return bytes_.size() * 8; }

  Bytes bytes_;
  uint64_t position_ = 0;
};

}  // namespace aotscope
