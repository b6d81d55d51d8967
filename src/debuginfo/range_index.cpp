#include "debuginfo/range_index.h"

#include <algorithm>

namespace aotscope {

RangeIndex::RangeIndex(std::vector<Range> ranges) {
  std::ranges::stable_sort(ranges, [](const Range& a, const Range& b) {
    return a.start != b.start ? a.start < b.start : a.end > b.end;
  });
  std::vector<Range> open;
  uint64_t done = 0;
  const auto advance_to = [&](uint64_t limit) {
    while (!open.empty() && done < limit) {
      const uint64_t end = std::min(open.back().end, limit);
      if (done < end) pieces_.push_back({done, end, open.back().value});
      done = std::max(done, end);
      if (open.back().end <= done) open.pop_back();
    }
    done = limit;
  };
  for (const Range& range : ranges) {
    advance_to(range.start);
    open.push_back(range);
  }
  advance_to(UINT64_MAX);
}

std::optional<uint64_t> RangeIndex::find(uint64_t address) const {
  const auto piece = std::ranges::upper_bound(pieces_, address, {}, &Range::end);
  if (piece == pieces_.end() || address < piece->start) return std::nullopt;
  return piece->value;
}

std::span<const RangeIndex::Range> RangeIndex::overlapping(uint64_t start, uint64_t end) const {
  const auto first = std::ranges::upper_bound(pieces_, start, {}, &Range::end);
  return {first, std::ranges::lower_bound(first, pieces_.end(), end, {}, &Range::start)};
}

}  // namespace aotscope
