#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace aotscope {

// Address to value, for ranges that may nest, as scopes do. The innermost range wins, and of equal
// ranges the one given last.
class RangeIndex {
 public:
  struct Range {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t value = 0;
  };

  RangeIndex() = default;
  explicit RangeIndex(std::vector<Range> ranges);

  std::optional<uint64_t> find(uint64_t address) const;
  // The disjoint pieces that touch a range, in order.
  std::span<const Range> overlapping(uint64_t start, uint64_t end) const;

 private:
  std::vector<Range> pieces_;
};

}  // namespace aotscope
