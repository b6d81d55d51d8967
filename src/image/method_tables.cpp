#include "image/method_tables.h"

#include <algorithm>

namespace aotscope {

const Bound* bound_at(std::span<const Bound> bounds, uint32_t offset) {
  const auto after = std::ranges::upper_bound(bounds, offset, {}, &Bound::offset);
  return after == bounds.begin() ? nullptr : &after[-1];
}

}  // namespace aotscope
