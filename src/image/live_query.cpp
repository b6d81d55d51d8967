#include "image/live_query.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "base/limits.h"

namespace aotscope {
namespace {

// The last point at or before `offset`, or null. Takes no branch on the data, which a processor
// could not predict.
const LivePoint* point_at(const LivePoint* points, uint32_t count, uint32_t offset) {
  if (count == 0 || points->offset > offset) return nullptr;
  const auto halve = [&] {
    const uint32_t half = count / 2;
    points += half & -static_cast<uint32_t>(points[half].offset <= offset);
    count -= half;
  };
  // Four steps settle nearly every method, and a step too many does no harm.
  while (count > 16) halve();
  for (int step = 0; step < 4; ++step) halve();
  return points;
}

bool is_scratch(const GcSlot& slot, const GcHeader& header) {
  const auto value = static_cast<uint32_t>(slot.location.value);
  if (slot.location.base == Location::Base::in_register) {
    return value >= max_registers || (header.scratch_registers >> value & 1) != 0;
  }
  return slot.location.base == Location::Base::sp && value < header.outgoing_area.value_or(0);
}

bool is_dropped_when_aborted(const GcSlot& slot, const GcHeader& header) {
  return header.aborted_drops_registers && !slot.holds_this &&
         (slot.pushed || slot.location.base == Location::Base::in_register);
}

// ART also has maps for the entries of catch blocks and for debuggers. Of several that remain at
// one offset, the first counts.
template <typename Visit>
void for_each_safepoint(const GcMap& map, Visit visit) {
  const LivePoint* previous = nullptr;
  for (size_t i = 0; i < map.safepoints.size(); ++i) {
    const StackMap::Kind kind =
        i < map.stack_maps.size() ? map.stack_maps[i].kind : StackMap::Kind::normal;
    if (kind == StackMap::Kind::catch_entry || kind == StackMap::Kind::debug) continue;
    if (previous != nullptr && previous->offset == map.safepoints[i].offset) continue;
    previous = &map.safepoints[i];
    visit(*previous);
  }
}

}  // namespace

class LiveTableBuilder {
 public:
  static LiveTable::Pointer build(const GcMap& map) {
    uint32_t safepoints = 0;
    for_each_safepoint(map, [&](const LivePoint&) { ++safepoints; });
    const size_t changes = map.changes.size() + map.ranges.size();
    // A map without tracked slots has one set, of no words.
    const size_t sets = map.words_per_set == 0 ? 1 : map.live_words.size() / map.words_per_set;
    const size_t words = (map.slots.size() + 31) / 32;
    const size_t size = size_of(safepoints + changes + map.unlisted_calls.size(),
                                (LiveTable::mask_count + sets) * words, map.slots.size());
    if (size > Limits::gc_live_set_bytes) throw_damaged("GC info: too large to query");

    auto* table = new (::operator new(size)) LiveTable;
    table->safepoint_count_ = safepoints;
    table->change_count_ = static_cast<uint32_t>(changes);
    table->unlisted_call_count_ = static_cast<uint32_t>(map.unlisted_calls.size());
    table->set_count_ = static_cast<uint32_t>(LiveTable::mask_count + sets);
    table->slot_count_ = static_cast<uint32_t>(map.slots.size());
    table->words_per_set_ = static_cast<uint32_t>(words);
    table->return_address_bias_ = map.header.return_address_bias;
    table->parent_of_funclet_reports_ = map.header.parent_of_funclet_reports;
    table->aborted_reports_anywhere_ = map.header.aborted_reports_anywhere;

    auto* first_set =
        reinterpret_cast<uint32_t*>(write_points(map, reinterpret_cast<LivePoint*>(table + 1)));
    uint32_t* end = write_sets(map, sets, words, write_masks(map, words, first_set));
    std::ranges::uninitialized_copy(map.slots,
                                    std::span(reinterpret_cast<GcSlot*>(end), map.slots.size()));
    return LiveTable::Pointer(table);
  }

  static size_t size_of(size_t points, size_t words, size_t slots) {
    return sizeof(LiveTable) + points * sizeof(LivePoint) + words * sizeof(uint32_t) +
           slots * sizeof(GcSlot);
  }

 private:
  // Each of these returns the end of what it wrote.
  static LivePoint* write_points(const GcMap& map, LivePoint* out) {
    const auto add = [&](const LivePoint& point) {
      *out++ = {point.offset, point.live + LiveTable::mask_count};
    };
    for_each_safepoint(map, add);
    for (const InterruptibleRange& range : map.ranges) {
      std::ranges::for_each(map.changes_in(range), add);
      *out++ = {range.range.end, LiveTable::outside_ranges};
    }
    std::ranges::for_each(map.unlisted_calls, add);
    return out;
  }

  static uint32_t* write_masks(const GcMap& map, size_t words, uint32_t* out) {
    uint32_t* end = std::fill_n(out, LiveTable::mask_count * words, 0);
    for (size_t index = 0; index < map.slots.size(); ++index) {
      const GcSlot& slot = map.slots[index];
      const auto mark = [&](LiveSetId mask, bool member) {
        out[mask * words + index / 32] |= uint32_t{member} << index % 32;
      };
      mark(LiveTable::scratch_set, is_scratch(slot, map.header));
      mark(LiveTable::dropped_set, is_dropped_when_aborted(slot, map.header));
      mark(LiveTable::untracked_set, !slot.tracked);
    }
    return end;
  }

  static uint32_t* write_sets(const GcMap& map, size_t sets, size_t words, uint32_t* out) {
    for (LiveSetId id = 0; id < sets; ++id) {
      const std::span<const uint64_t> live = map.live_set(id);
      for (size_t word = 0; word < words; ++word) {
        *out++ =
            word / 2 < live.size() ? static_cast<uint32_t>(live[word / 2] >> word % 2 * 32) : 0;
      }
    }
    return out;
  }
};

LiveTable::Pointer LiveTable::of(const GcMap& map) { return LiveTableBuilder::build(map); }

void LiveTable::Deleter::operator()(const LiveTable* table) const {
  ::operator delete(const_cast<LiveTable*>(table));
}

size_t LiveTable::memory_bytes() const {
  return LiveTableBuilder::size_of(size_t{safepoint_count_} + change_count_ + unlisted_call_count_,
                                   size_t{set_count_} * words_per_set_, slot_count_);
}

LiveTable::Found LiveTable::find(const LiveQuery& frame) const {
  if (frame.parent_of_funclet && !parent_of_funclet_reports_) return {LiveAnswer::silent};
  const auto unlisted_call_at = [&](uint32_t offset) {
    return point_at(unlisted_calls(), unlisted_call_count_, offset);
  };

  uint32_t offset = frame.offset;
  if (!frame.aborted) {
    const LivePoint* point = point_at(safepoints(), safepoint_count_, offset);
    if (point != nullptr && point->offset == offset) return {LiveAnswer::safepoint, point->live};
    if (!frame.active) {
      point = unlisted_call_at(offset);
      if (point != nullptr) {
        return {change_count_ > 0 ? LiveAnswer::interruptible : LiveAnswer::unlisted_call,
                point->live};
      }
      offset -= return_address_bias_;
    }
  }
  const LivePoint* change = point_at(changes(), change_count_, offset);
  if (change != nullptr && change->live != outside_ranges)
    return {LiveAnswer::interruptible, change->live};
  if (!frame.aborted) return {LiveAnswer::undescribed};

  // The stack slots at an offset are those of a call that returns to the next.
  if (aborted_reports_anywhere_ && change_count_ == 0 && unlisted_call_at(offset) != nullptr) {
    return {LiveAnswer::unlisted_call, unlisted_call_at(std::max(offset, offset + 1))->live};
  }
  return {LiveAnswer::silent};
}

}  // namespace aotscope
