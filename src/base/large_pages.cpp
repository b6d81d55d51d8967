#include "base/large_pages.h"

#include <cstdlib>
#include <memory>
#include <utility>

#include <sys/mman.h>

#include "base/address.h"

namespace aotscope {

LargePageArena::~LargePageArena() {
  for (void* block : blocks_) std::free(block);
}

void* LargePageArena::do_allocate(size_t bytes, size_t alignment) {
  constexpr size_t first_block = 512 << 10;
  constexpr size_t huge_page = 2 << 20;
  while (std::align(alignment, bytes, next_, room_) == nullptr) {
    const bool is_first = blocks_.empty();
    room_ = is_first ? first_block : align_up(bytes, huge_page);
    next_ =
        blocks_.emplace_back(is_first ? std::malloc(room_) : std::aligned_alloc(huge_page, room_));
    if (next_ == nullptr) throw std::bad_alloc();
    if (!is_first) ::madvise(next_, room_, MADV_HUGEPAGE);
  }
  room_ -= bytes;
  return std::exchange(next_, static_cast<char*>(next_) + bytes);
}

}  // namespace aotscope
