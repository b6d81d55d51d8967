#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace aotscope {

// Lower-case hexadecimal, with "0x".
struct Hex {
  uint64_t value;
  bool operator==(const Hex&) const = default;
};

// Lower-case hexadecimal without a prefix, padded with zeros to `width`.
struct HexDigits {
  uint64_t value;
  unsigned width = 1;
};

// A growing buffer for output. Unlike std::string it never zeroes or terminates, and a hot loop
// can reserve once and then write through a pointer.
class Text {
 public:
  Text() = default;
  Text(Text&& other) noexcept { swap(other); }
  Text& operator=(Text&& other) noexcept {
    swap(other);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_.get(), size_}; }
  std::string str() const { return std::string(view()); }
  void clear() { size_ = 0; }
  void truncate(size_t size) { size_ = size; }

  // Returns room for `count` more bytes. Pass the end of what was written to commit().
  char* reserve(size_t count) {
    if (count >= capacity_ - size_) [[unlikely]] {
      grow(count);
    }
    return data_.get() + size_;
  }
  void commit(const char* end) { size_ = static_cast<size_t>(end - data_.get()); }

  Text& operator<<(std::string_view text) {
    commit(std::copy(text.begin(), text.end(), reserve(text.size())));
    return *this;
  }
  Text& operator<<(char character) {
    *reserve(1) = character;
    ++size_;
    return *this;
  }
  template <std::integral T>
    requires(!std::same_as<T, bool> && !std::same_as<T, char>)
  Text& operator<<(T number) {
    constexpr size_t longest = 20;
    char* start = reserve(longest);
    commit(std::to_chars(start, start + longest, number).ptr);
    return *this;
  }
  Text& operator<<(HexDigits hex) {
    const unsigned count = std::max<unsigned>(hex.width, (std::bit_width(hex.value) + 3) / 4);
    char* start = reserve(count);
    for (unsigned i = count; i-- > 0; hex.value >>= 4)
      start[i] = "0123456789abcdef"[hex.value & 15];
    size_ += count;
    return *this;
  }
  Text& operator<<(Hex hex) { return *this << "0x" << HexDigits{hex.value}; }

  // Adds spaces until the size is at least `size`.
  void pad_to(size_t size) {
    if (size > size_) commit(std::fill_n(reserve(size - size_), size - size_, ' '));
  }
  // Appends a copy of an earlier part of this buffer.
  void repeat(size_t start, size_t count) {
    char* end = reserve(count);
    commit(std::copy_n(data_.get() + start, count, end));
  }

 private:
  void grow(size_t count);
  void swap(Text& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace aotscope
