#include "image/source_map.h"

#include <algorithm>

namespace aotscope {

SourceSpan span_at(std::span<const SourceRow> rows, uint32_t offset) {
  const auto next = std::ranges::upper_bound(rows, offset, {}, &SourceRow::offset);
  return next == rows.begin() ? SourceSpan{} : std::prev(next)->span;
}

}  // namespace aotscope
