#include "base/name_cache.h"

#include <new>

#include "base/error.h"
#include "base/limits.h"

namespace aotscope {
namespace {

// Moved out while in use, since spelling one name may ask for another.
thread_local Text spare_buffer;

}  // namespace

NameCache::NameCache(size_t count)
    : entries_(static_cast<const uint32_t**>(std::calloc(count + 1, sizeof(void*))), std::free),
      bytes_left_(Limits::name_cache_bytes + count * 1024) {
  if (!entries_) throw std::bad_alloc();
}

Text NameCache::borrow_buffer() { return std::move(spare_buffer); }

const uint32_t* NameCache::store(size_t index, Text name) const {
  uint32_t* entry = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (name.size() > bytes_left_) throw_damaged("the names are far too long");
    bytes_left_ -= name.size();
    entry = static_cast<uint32_t*>(arena_.allocate(sizeof *entry + name.size(), alignof(uint32_t)));
  }
  *entry = static_cast<uint32_t>(name.size());
  std::ranges::copy(name.view(), reinterpret_cast<char*>(entry + 1));
  name.clear();
  spare_buffer = std::move(name);
  std::atomic_ref(entries_[index]).store(entry, std::memory_order_release);
  return entry;
}

}  // namespace aotscope
