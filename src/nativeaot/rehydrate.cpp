#include "nativeaot/rehydrate.h"

#include <algorithm>
#include <cstring>

#include "base/cursor.h"
#include "base/limits.h"

namespace aotscope::nativeaot {
namespace {

enum class Command : uint8_t {
  copy,
  skip,
  listed_relative,
  listed_pointer,
  inline_relatives,
  inline_pointers
};

uint32_t read_operand(uint8_t first, Cursor& cursor) {
  constexpr uint32_t largest_short = 28;
  const uint32_t operand = first >> 3;
  if (operand <= largest_short) return operand;
  uint32_t extra = 0;
  for (uint32_t i = 0; i < operand - largest_short; ++i) extra |= uint32_t{cursor.u8()} << 8 * i;
  return largest_short + extra;
}

class Rehydrator {
 public:
  Rehydrator(Bytes source, Rva source_address, Rva destination, uint64_t capacity)
      : source_(source), source_address_(source_address), capacity_(capacity) {
    data_.address = destination;
  }

  HydratedData run(uint64_t first, uint64_t end) && {
    constexpr uint64_t usual_expansion = 4;
    data_.contents.resize(std::min(capacity_, usual_expansion * end));
    for (Cursor cursor(source_.slice(0, end), first); !cursor.at_end();) {
      const uint8_t byte = cursor.u8();
      const uint64_t operand = read_operand(byte, cursor);
      switch (const auto command = static_cast<Command>(byte & 7)) {
        case Command::copy:
          std::ranges::copy(cursor.take(operand).span(), claim(operand));
          break;
        case Command::skip:
          claim(operand);
          break;
        case Command::listed_relative:
        case Command::listed_pointer:
          write_pointer(end + 4 * operand, command == Command::listed_relative);
          break;
        case Command::inline_relatives:
        case Command::inline_pointers:
          for (uint64_t i = 0; i < operand; ++i, cursor.skip(4)) {
            write_pointer(cursor.position(), command == Command::inline_relatives);
          }
          break;
        default:
          cursor.fail("unknown command");
      }
    }
    data_.contents.resize(size_);
    return std::move(data_);
  }

 private:
  // The next `count` bytes of the destination, which are zero.
  uint8_t* claim(uint64_t count) {
    if (count > data_.contents.size() - size_) [[unlikely]] {
      if (count > capacity_ - size_) source_.fail(0, "it writes past the end of its region");
      data_.contents.resize(std::min(capacity_, 2 * (size_ + count)));
    }
    size_ += count;
    return data_.contents.data() + size_ - count;
  }

  void write_pointer(uint64_t target_at, bool relative) {
    const Rva target = source_address_ + target_at + source_.i32(target_at);
    if (relative) {
      const auto distance = static_cast<uint32_t>(target - (data_.address + size_));
      std::memcpy(claim(sizeof distance), &distance, sizeof distance);
    } else {
      std::memcpy(claim(sizeof target.value), &target.value, sizeof target.value);
    }
  }

  Bytes source_;
  Rva source_address_;
  uint64_t capacity_;
  uint64_t size_ = 0;
  HydratedData data_;
};

}  // namespace

HydratedData rehydrate(const AddressSpace& memory, Rva dehydrated, uint64_t first, uint64_t end) {
  // A header can claim a region of any size, so the commands' own size bounds it too.
  constexpr uint64_t largest_expansion = 1024;
  const Bytes source = memory.from(dehydrated, "dehydrated data");
  source.require(0, end);
  const Rva destination = dehydrated + source.i32(0);
  const Segment* segment = memory.segment_at(destination);
  if (segment == nullptr) source.fail(0, "its region is outside every segment");
  const uint64_t capacity = std::min({segment->size - (destination - segment->address),
                                      largest_expansion * end, Limits::inflated_size});
  return Rehydrator(source, dehydrated, destination, capacity).run(first, end);
}

}  // namespace aotscope::nativeaot
