#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.h"

namespace aotscope::test {

// Builds a file for a test. It grows with zeros to hold whatever is written.
class Blob {
 public:
  Blob& at(size_t position) {
    position_ = position;
    return *this;
  }
  size_t position() const { return position_; }

  Blob& text(std::string_view text) {
    if (contents.size() < position_ + text.size()) contents.resize(position_ + text.size());
    contents.replace(position_, text.size(), text);
    return at(position_ + text.size());
  }
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  Blob& put(const T& value) {
    return text({reinterpret_cast<const char*>(&value), sizeof value});
  }
  Blob& u8(uint8_t value) { return put(value); }
  Blob& u16(uint16_t value) { return put(value); }
  Blob& u32(uint32_t value) { return put(value); }
  Blob& u64(uint64_t value) { return put(value); }
  // A 32-bit offset from here.
  Blob& relative(size_t target) { return u32(static_cast<uint32_t>(target - position_)); }

  Bytes bytes() const { return {contents.data(), contents.size(), "test data"}; }

  std::string contents;

 private:
  size_t position_ = 0;
};

}  // namespace aotscope::test
