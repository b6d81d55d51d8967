#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>

#include "image/gc_map.h"

namespace aotscope {

// One frame, as a collector describes it.
struct LiveQuery {
  // Of the instruction that runs next: for a caller, the return address.
  uint32_t offset = 0;
  // The frame was interrupted rather than making a call, so its scratch registers and its outgoing
  // argument area count too.
  bool active = false;
  // An exception left the frame, and it will not go on from this offset.
  bool aborted = false;
  // A funclet of this frame is running, and has been asked already.
  bool parent_of_funclet = false;
  // Off for a filter, whose parent reports them.
  bool untracked = true;
};

// What the answer to a query rests on.
enum class LiveAnswer : uint8_t {
  safepoint,
  interruptible,
  unlisted_call,  // x86
  // The GC info has nothing on this offset, and only untracked slots are reported. Compilers may
  // leave out the safepoints of a method with no tracked slot.
  undescribed,
  // The frame reports nothing: its funclet has, or it was aborted outside every range.
  silent,
};

// A method's liveness in one block of memory, laid out for queries. It answers as the runtime's
// own decoder does.
class LiveTable {
 public:
  struct Deleter {
    void operator()(const LiveTable* table) const;
  };
  using Pointer = std::unique_ptr<const LiveTable, Deleter>;

  static Pointer of(const GcMap& map);

  LiveTable(const LiveTable&) = delete;
  LiveTable& operator=(const LiveTable&) = delete;

  // The map's slots, in the same order.
  std::span<const GcSlot> slots() const {
    return {reinterpret_cast<const GcSlot*>(set(set_count_)), slot_count_};
  }
  size_t memory_bytes() const;

  // Calls visit(index into slots()) for each slot that the frame reports, in order.
  template <typename Visit>
  LiveAnswer query(const LiveQuery& frame, Visit visit) const {
    // Most tables fit in these cache lines, which would otherwise be missed one after another.
    for (uintptr_t line = 1; line <= 4; ++line) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(this) + 64 * line));
    }
    const auto [answer, id] = find(frame);
    if (answer == LiveAnswer::silent) return answer;
    const uint32_t* live = set(id);
    const uint32_t* scratch = set(frame.active ? empty_set : scratch_set);
    const uint32_t* dropped = set(frame.aborted ? dropped_set : empty_set);
    const uint32_t* untracked =
        set(frame.untracked && !frame.parent_of_funclet ? untracked_set : empty_set);
    for (uint32_t word = 0; word < words_per_set_; ++word) {
      uint32_t bits = (live[word] & ~scratch[word] & ~dropped[word]) | untracked[word];
      for (; bits != 0; bits &= bits - 1) visit(word * 32 + std::countr_zero(bits));
    }
    return answer;
  }

 private:
  friend class LiveTableBuilder;

  // The first sets are masks; the map's own follow.
  enum : LiveSetId { empty_set, scratch_set, dropped_set, untracked_set, mask_count };
  static constexpr LiveSetId outside_ranges = UINT32_MAX;

  struct Found {
    LiveAnswer answer;
    LiveSetId set = empty_set;
  };

  LiveTable() = default;

  Found find(const LiveQuery& frame) const;

  // The block goes on with three sorted lists of points, the sets, and the slots.
  const LivePoint* safepoints() const { return reinterpret_cast<const LivePoint*>(this + 1); }
  const LivePoint* changes() const { return safepoints() + safepoint_count_; }
  const LivePoint* unlisted_calls() const { return changes() + change_count_; }
  const uint32_t* set(LiveSetId id) const {
    return reinterpret_cast<const uint32_t*>(unlisted_calls() + unlisted_call_count_) +
           size_t{id} * words_per_set_;
  }

  uint32_t safepoint_count_ = 0;
  uint32_t change_count_ = 0;  // the end of a range is a change to outside_ranges
  uint32_t unlisted_call_count_ = 0;
  uint32_t set_count_ = 0;
  uint32_t slot_count_ = 0;
  uint32_t words_per_set_ = 0;
  uint8_t return_address_bias_ = 0;
  bool parent_of_funclet_reports_ = false;
  bool aborted_reports_anywhere_ = false;
};

}  // namespace aotscope
