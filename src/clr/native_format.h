#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

#include "base/cursor.h"
#include "base/error.h"

// NativeFormat is the encoding that ReadyToRun and NativeAOT share for sparse arrays and hash
// tables. It is built to be searched in place. Its integers take one to five bytes, and the count
// of 1 bits at the bottom of the first byte is how many more follow.

namespace aotscope::clr {

[[gnu::always_inline]] inline uint32_t read_native_unsigned(Cursor& cursor) {
  const uint32_t first = cursor.u8();
  if ((first & 1) == 0) return first >> 1;
  if ((first & 2) == 0) return first >> 2 | uint32_t{cursor.u8()} << 6;
  if ((first & 4) == 0) return first >> 3 | uint32_t{cursor.u16()} << 5;
  if ((first & 8) == 0) {
    const uint32_t middle = cursor.u16();
    return first >> 4 | middle << 4 | uint32_t{cursor.u8()} << 20;
  }
  if ((first & 16) != 0) cursor.fail("not a NativeFormat integer");
  return cursor.u32();
}

inline int32_t read_native_signed(Cursor& cursor) {
  const auto size = static_cast<unsigned>(std::countr_one(cursor.peek())) + 1;
  const unsigned spare_bits = size >= 5 ? 0 : 32 - 7 * size;
  return static_cast<int32_t>(read_native_unsigned(cursor) << spare_bits) >> spare_bits;
}

// A sparse array. Each block of 16 elements is a binary tree over the index's low bits, in which a
// node says which children it has and how far away the right one is.
class NativeArray {
 public:
  NativeArray() = default;
  // Elements may refer to any of `bytes`; the array itself starts at `start`.
  explicit NativeArray(Bytes bytes, uint64_t start = 0);

  uint32_t size() const { return size_; }
  std::optional<Cursor> find(uint32_t index) const;

  // Calls visit(index, Cursor) for the elements of one block, in order.
  template <typename Visit>
  void for_each_in_block(uint32_t block, Visit&& visit) const {
    walk(block_at(block), block * block_size, block_size / 2, visit);
  }
  uint32_t block_count() const { return (size_ + block_size - 1) / block_size; }

 private:
  static constexpr uint32_t block_size = 16;
  enum : uint32_t { has_left = 1, has_right = 2 };

  uint64_t block_at(uint32_t block) const;

  template <typename Visit>
  void walk(uint64_t position, uint32_t index, uint32_t bit, Visit& visit) const {
    Cursor cursor(bytes_, position);
    if (bit == 0) {
      if (index < size_) visit(index, cursor);
      return;
    }
    const uint32_t node = read_native_unsigned(cursor);
    if ((node & has_left) != 0) walk(cursor.position(), index, bit / 2, visit);
    if ((node & has_right) != 0) walk(position + (node >> 2), index | bit, bit / 2, visit);
    // A node without children is the only element beneath it, and holds its index in the block.
    const uint32_t only = index / block_size * block_size + (node >> 2);
    if (node % 4 == 0 && only - index < 2 * bit && only < size_) visit(only, cursor);
  }

  Bytes bytes_;
  uint64_t blocks_ = 0;
  uint32_t size_ = 0;
  unsigned offset_width_ = 1;
};

// A hash table: where each bucket starts, then in each bucket a hash byte and an offset per entry.
class NativeHashtable {
 public:
  NativeHashtable() = default;
  explicit NativeHashtable(Bytes bytes, uint64_t start = 0);

  // Calls visit(Cursor) for every entry, in no useful order. Damage costs only the rest of its
  // bucket: the first Error, also of `visit`, is thrown when all the others have been visited.
  template <typename Visit>
  void for_each(Visit&& visit) const {
    std::exception_ptr damage;
    uint64_t done = 0;  // buckets never overlap, so that the walk is linear
    for (uint64_t bucket = 0; bucket < bucket_count_; ++bucket) {
      try {
        const uint64_t end = bucket_start(bucket + 1);
        Cursor cursor(bytes_, std::max(done, bucket_start(bucket)));
        done = std::max(done, end);
        while (cursor.position() < end) {
          cursor.skip(1);
          const uint64_t origin = cursor.position();
          visit(Cursor(bytes_, origin + read_native_signed(cursor)));
        }
      } catch (const Error&) {
        if (!damage) damage = std::current_exception();
      }
    }
    if (damage) std::rethrow_exception(damage);
  }

  // The same in the order that the compiler wrote them, and each once. Neighbours are then alike,
  // which makes long entries much faster to parse.
  template <typename Visit>
  void for_each_as_stored(Visit&& visit) const {
    std::vector<uint64_t> starts(bytes_.size() / 64 + 1);
    std::exception_ptr damage;
    try {
      for_each([&](const Cursor& entry) {
        // A stray entry is visited at the end of the bytes, where reading it fails.
        const uint64_t at = std::min<uint64_t>(entry.position(), bytes_.size());
        starts[at / 64] |= uint64_t{1} << at % 64;
      });
    } catch (const Error&) {
      damage = std::current_exception();
    }
    for (size_t word = 0; word < starts.size(); ++word) {
      for (uint64_t bits = starts[word]; bits != 0; bits &= bits - 1) {
        visit(Cursor(bytes_, word * 64 + std::countr_zero(bits)));
      }
    }
    if (damage) std::rethrow_exception(damage);
  }

 private:
  uint64_t bucket_start(uint64_t bucket) const;

  Bytes bytes_;
  uint64_t buckets_ = 0;
  uint64_t bucket_count_ = 0;
  unsigned offset_width_ = 1;
};

}  // namespace aotscope::clr
