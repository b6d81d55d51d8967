#include "clr/native_format.h"

namespace aotscope::clr {
namespace {

unsigned offset_width(const Cursor& header, uint32_t bits) {
  if (bits % 4 == 3) header.fail("offsets cannot be 8 bytes wide");
  return 1U << (bits % 4);
}

uint32_t read_offset(const Bytes& bytes, uint64_t table, uint64_t index, unsigned width) {
  const uint64_t at = table + index * width;
  return width == 1 ? bytes.u8(at) : width == 2 ? bytes.u16(at) : bytes.u32(at);
}

}  // namespace

NativeArray::NativeArray(Bytes bytes, uint64_t start) : bytes_(bytes) {
  Cursor cursor(bytes, start);
  const uint32_t header = read_native_unsigned(cursor);
  size_ = header >> 2;
  offset_width_ = offset_width(cursor, header);
  blocks_ = cursor.position();
  cursor.checked_count(block_count(), offset_width_);
}

uint64_t NativeArray::block_at(uint32_t block) const {
  return blocks_ + read_offset(bytes_, blocks_, block, offset_width_);
}

std::optional<Cursor> NativeArray::find(uint32_t index) const {
  if (index >= size_) return std::nullopt;
  Cursor cursor(bytes_, block_at(index / block_size));
  for (uint32_t bit = block_size / 2; bit > 0; bit /= 2) {
    const uint64_t position = cursor.position();
    const uint32_t node = read_native_unsigned(cursor);
    if (node == index % block_size << 2) break;
    if ((node & ((index & bit) != 0 ? has_right : has_left)) == 0) return std::nullopt;
    if ((index & bit) != 0) cursor.seek(position + (node >> 2));
  }
  return cursor;
}

NativeHashtable::NativeHashtable(Bytes bytes, uint64_t start) : bytes_(bytes) {
  Cursor cursor(bytes, start);
  const uint8_t header = cursor.u8();
  offset_width_ = offset_width(cursor, header);
  if (header >> 2 > 31) cursor.fail("too many buckets");
  buckets_ = cursor.position();
  bucket_count_ = uint64_t{1} << (header >> 2);
  cursor.checked_count(bucket_count_ + 1, offset_width_);
}

uint64_t NativeHashtable::bucket_start(uint64_t bucket) const {
  const uint64_t start = buckets_ + read_offset(bytes_, buckets_, bucket, offset_width_);
  bytes_.require(start, 0);
  return start;
}

}  // namespace aotscope::clr
