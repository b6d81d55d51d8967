#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace aotscope {

static_assert(std::endian::native == std::endian::little, "every format read is little-endian");

// A checked view of untrusted bytes. It knows which table it is and where that lies in the file,
// so a read past the end throws an Error that says where.
class Bytes {
 public:
  Bytes() = default;
  // `label` must outlive the view: pass a literal.
  Bytes(const void* data, size_t size, const char* label, uint64_t file_offset = 0)
      : data_(static_cast<const uint8_t*>(data)),
        size_(size),
        label_(label),
        file_offset_(file_offset) {}
  Bytes(std::span<const uint8_t> data, const char* label)
      : Bytes(data.data(), data.size(), label) {}

  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  uint64_t file_offset() const { return file_offset_; }
  std::span<const uint8_t> span() const { return {data_, size_}; }
  std::string_view chars() const { return {reinterpret_cast<const char*>(data_), size_}; }

  bool has(uint64_t offset, uint64_t count) const {
    return offset <= size_ && count <= size_ - offset;
  }
  void require(uint64_t offset, uint64_t count) const {
    if (!has(offset, count)) [[unlikely]] {
      fail_bounds(offset, count);
    }
  }

  template <typename T>
  T read(uint64_t offset) const {
    static_assert(std::is_trivially_copyable_v<T>);
    require(offset, sizeof(T));
    T value;
    std::memcpy(&value, data_ + offset, sizeof(T));
    return value;
  }
  uint8_t u8(uint64_t offset) const { return read<uint8_t>(offset); }
  uint16_t u16(uint64_t offset) const { return read<uint16_t>(offset); }
  uint32_t u32(uint64_t offset) const { return read<uint32_t>(offset); }
  uint64_t u64(uint64_t offset) const { return read<uint64_t>(offset); }
  int32_t i32(uint64_t offset) const { return read<int32_t>(offset); }
  uint64_t pointer(uint64_t offset, unsigned width) const {
    return width == 8 ? u64(offset) : u32(offset);
  }
  // Up to the terminating zero, which must be present.
  std::string_view c_string(uint64_t offset) const;

  Bytes slice(uint64_t offset, uint64_t count) const {
    require(offset, count);
    return {data_ + offset, count, label_, file_offset_ + offset};
  }
  Bytes from(uint64_t offset) const {
    require(offset, 0);
    return {data_ + offset, size_ - offset, label_, file_offset_ + offset};
  }
  // As much of the range as is present.
  Bytes clipped(uint64_t offset, uint64_t count) const {
    if (offset > size_) offset = size_;
    return slice(offset, count < size_ - offset ? count : size_ - offset);
  }
  Bytes named(const char* label) const { return {data_, size_, label, file_offset_}; }

  // Throws a damage error that names this table and the offset.
  [[noreturn, gnu::cold]] void fail(uint64_t offset, std::string_view cause) const;

 private:
  [[noreturn, gnu::cold]] void fail_bounds(uint64_t offset, uint64_t count) const;

  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
  const char* label_ = "data";
  uint64_t file_offset_ = 0;
};

}  // namespace aotscope
