#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "image/method.h"

namespace aotscope {

// Address to method in constant time, for every kind of image.
//
// The code is cut into stretches: each is one method's hot or cold part, or a gap. One entry for
// each 1 KiB page names the stretch that covers the page's first byte, and a scan of the in-page
// offsets of the stretches that follow finishes the job.
class CodeMap {
 public:
  static constexpr uint32_t no_method = UINT32_MAX;

  // `methods` is sorted by address. Of methods that share a body, the first is the answer.
  explicit CodeMap(std::span<const Method> methods);

  // An index into `methods`, or no_method in a gap.
  uint32_t find(Rva address) const {
    const uint64_t offset = address - start_;
    if (offset >= span_) return no_method;
    const uint32_t* page = &pages_[offset >> page_bits];
    const uint16_t* starts = &in_page_starts_[page[0]];
    return owners_[page[0] + count_up_to(starts, page[1] - page[0], offset % page_size) - 1];
  }

  size_t memory_bytes() const;

 private:
  static constexpr unsigned page_bits = 10;
  static constexpr uint64_t page_size = 1 << page_bits;
  static constexpr uint32_t lanes = 8;
  using Lanes = int16_t __attribute__((vector_size(2 * lanes)));

  // How many of `count` sorted values are at most `limit`. Compares whole vectors, because a loop
  // that stops at the first larger value mispredicts its exit on nearly every look-up.
  static uint32_t count_up_to(const uint16_t* values, uint32_t count, uint64_t limit) {
    Lanes position = {0, 1, 2, 3, 4, 5, 6, 7};
    Lanes total = {};
    uint32_t at = 0;
    do {
      for (int half = 0; half < 2; ++half, at += lanes, position += int16_t{lanes}) {
        Lanes block;
        __builtin_memcpy(&block, values + at, sizeof block);
        total -= (block <= static_cast<int16_t>(limit)) & (position < static_cast<int16_t>(count));
      }
    } while (at < count);
    uint64_t halves[2];
    __builtin_memcpy(halves, &total, sizeof halves);
    return static_cast<uint32_t>((halves[0] + halves[1]) * 0x0001000100010001 >> 48);
  }

  void add_stretch(uint64_t offset, uint32_t owner);

  Rva start_;
  uint64_t span_ = 0;
  std::vector<uint32_t> pages_;           // the first stretch of each page, and one more at the end
  std::vector<uint16_t> in_page_starts_;  // a stretch that crosses pages is listed in each
  std::vector<uint32_t> owners_;
};

}  // namespace aotscope
