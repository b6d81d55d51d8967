#pragma once

#include <concepts>

namespace aotscope {

// std::partition_point over the indices of a table in a file: the first index below `count` for
// which `is_before` is false, or `count`. It stays in range even if the table is not sorted.
template <std::unsigned_integral Index, typename IsBefore>
Index partition_index(Index count, IsBefore is_before) {
  if (count == 0) return 0;
  Index first = 0;
  for (; count > 1; count -= count / 2) first += is_before(first + count / 2 - 1) ? count / 2 : 0;
  return first + (is_before(first) ? 1 : 0);
}

}  // namespace aotscope
