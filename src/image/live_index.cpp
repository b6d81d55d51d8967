#include "image/live_index.h"

namespace aotscope {

LiveIndex::~LiveIndex() {
  for (const auto& table : tables_) LiveTable::Deleter()(table.load());
}

size_t LiveIndex::memory_bytes() const {
  size_t bytes = tables_.size() * sizeof tables_[0];
  for (const auto& entry : tables_) {
    if (const LiveTable* table = entry.load()) bytes += table->memory_bytes();
  }
  return bytes;
}

const LiveTable& LiveIndex::make_table(uint32_t method) const {
  thread_local GcMap map;
  if (!image_.gc_map(image_.methods()[method], map)) map.clear();
  LiveTable::Pointer table = LiveTable::of(map);
  // If another thread was quicker, its table stays.
  const LiveTable* other = nullptr;
  return tables_[method].compare_exchange_strong(other, table.get()) ? *table.release() : *other;
}

}  // namespace aotscope
