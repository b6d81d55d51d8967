#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/large_pages.h"
#include "base/text.h"

namespace aotscope {

// Names for a fixed number of things, each spelled once, on first use, from any thread.
class NameCache {
 public:
  explicit NameCache(size_t count);

  // `spell` writes the name to a Text. The result lasts as long as the cache.
  template <typename Spell>
  std::string_view get(size_t index, Spell&& spell) const {
    const uint32_t* entry = std::atomic_ref(entries_[index]).load(std::memory_order_acquire);
    if (entry == nullptr) [[unlikely]] {
      Text name = borrow_buffer();
      spell(name);
      entry = store(index, std::move(name));
    }
    return {reinterpret_cast<const char*>(entry + 1), *entry};
  }

 private:
  static Text borrow_buffer();
  const uint32_t* store(size_t index, Text name) const;

  // Each entry points to a length, which the text follows. calloc leaves unused pages untouched.
  std::unique_ptr<const uint32_t*[], decltype(&std::free)> entries_;
  mutable LargePageArena arena_;
  mutable size_t bytes_left_;
  mutable std::mutex mutex_;
};

}  // namespace aotscope
