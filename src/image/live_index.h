#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "image/image.h"
#include "image/live_query.h"

namespace aotscope {

// The LiveTable of each method of an image, made when it is first asked for and then kept. For
// callers that query again and again; safe from many threads.
class LiveIndex {
 public:
  // The image must outlive the index.
  explicit LiveIndex(const Image& image) : image_(image), tables_(image.methods().size()) {}
  LiveIndex(const LiveIndex&) = delete;
  LiveIndex& operator=(const LiveIndex&) = delete;
  ~LiveIndex();

  // `method` is an index into Image::methods, as the code map gives it. A method without GC info
  // has a table without slots. Throws if the GC info is damaged.
  const LiveTable& table(uint32_t method) const {
    const LiveTable* table = tables_[method].load(std::memory_order_acquire);
    return table != nullptr ? *table : make_table(method);
  }

  size_t memory_bytes() const;

 private:
  const LiveTable& make_table(uint32_t method) const;

  const Image& image_;
  mutable std::vector<std::atomic<const LiveTable*>> tables_;
};

}  // namespace aotscope
