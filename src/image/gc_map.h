#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "image/location.h"
#include "image/method_tables.h"

namespace aotscope {

struct GcSlot {
  Location location;
  bool interior = false;
  bool pinned = false;
  bool tracked = true;  // an untracked slot is live throughout, and in no live set
};

// Names one of a GcMap's live sets. Points with the same set may share it.
using LiveSetId = uint32_t;

struct LivePoint {
  uint32_t offset = 0;
  LiveSetId live = 0;
};

// Code that a collector may stop at any instruction.
struct InterruptibleRange {
  OffsetRange range;
  uint32_t first_change = 0;  // into GcMap::changes; that one is at the range's start
  uint32_t change_count = 0;
};

// Which registers and stack slots hold references, at each point where a collector may stop a
// method. Decoders refill one in place, so a loop over methods does not allocate.
struct GcMap {
  uint32_t code_length = 0;
  std::vector<GcSlot> slots;
  std::vector<LivePoint> safepoints;  // by offset, which is a return address
  std::vector<InterruptibleRange> ranges;
  std::vector<LivePoint> changes;  // by offset; each holds until the next, or its range's end

  // Each live set is `words_per_set` words here, with a bit for each slot.
  std::vector<uint64_t> live_words;
  uint32_t words_per_set = 0;

  std::span<const uint64_t> live_set(LiveSetId id) const {
    return std::span(live_words).subspan(size_t{id} * words_per_set, words_per_set);
  }
  std::span<const LivePoint> changes_in(const InterruptibleRange& range) const {
    return std::span(changes).subspan(range.first_change, range.change_count);
  }
};

// Calls visit(slot index) for each slot in a live set, in order.
template <typename Visit>
void for_each_slot(std::span<const uint64_t> live_set, Visit visit) {
  for (size_t word = 0; word < live_set.size(); ++word) {
    for (uint64_t bits = live_set[word]; bits != 0; bits &= bits - 1) {
      visit(static_cast<uint32_t>(word * 64 + std::countr_zero(bits)));
    }
  }
}

}  // namespace aotscope
