#pragma once

#include <memory_resource>
#include <vector>

namespace aotscope {

// Memory for tables that are read at random, and freed all at once. Once they have outgrown a first
// small block they go in huge pages, which saves a page fault and a TLB entry for every 4 KiB.
class LargePageArena final : public std::pmr::memory_resource {
 public:
  LargePageArena() = default;
  LargePageArena(const LargePageArena&) = delete;
  LargePageArena& operator=(const LargePageArena&) = delete;
  ~LargePageArena() override;

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void*, size_t, size_t) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::vector<void*> blocks_;
  void* next_ = nullptr;
  size_t room_ = 0;
};

}  // namespace aotscope
