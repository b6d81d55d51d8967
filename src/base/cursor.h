#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace aotscope {

// Reads Bytes from front to back. A format's own integer encodings are free functions over it.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(Bytes bytes, uint64_t position = 0) : bytes_(bytes), position_(position) {}

  const Bytes& bytes() const { return bytes_; }
  uint64_t position() const { return position_; }
  uint64_t remaining() const { return at_end() ? 0 : bytes_.size() - position_; }
  bool at_end() const { return position_ >= bytes_.size(); }
  Bytes rest() const { return bytes_.from(position_); }

  void seek(uint64_t position) { position_ = position; }
  void skip(uint64_t count) { take(count); }
  void align(uint64_t alignment) { position_ = (position_ + alignment - 1) & ~(alignment - 1); }

  template <typename T>
  T read() {
    const T value = bytes_.read<T>(position_);
    position_ += sizeof(T);
    return value;
  }
  uint8_t peek() const { return bytes_.u8(position_); }
  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }
  int32_t i32() { return read<int32_t>(); }
  uint64_t pointer(unsigned width) { return width == 8 ? u64() : u32(); }

  Bytes take(uint64_t count) {
    const Bytes taken = bytes_.slice(position_, count);
    position_ += count;
    return taken;
  }
  std::string_view c_string() {
    const std::string_view text = bytes_.c_string(position_);
    position_ += text.size() + 1;
    return text;
  }

  // Returns `count` if that many items can still follow. Call it before allocating or looping.
  uint32_t checked_count(uint64_t count, uint64_t least_item_size = 1) const {
    if (count > UINT32_MAX || count * least_item_size > remaining()) {
      fail("a count exceeds the data that follows");
    }
    return static_cast<uint32_t>(count);
  }

  [[noreturn]] void fail(std::string_view cause) const { bytes_.fail(position_, cause); }

 private:
  Bytes bytes_;
  uint64_t position_ = 0;
};

}  // namespace aotscope
