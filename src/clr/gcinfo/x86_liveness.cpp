// x86 GC info is older than that of the other CPUs, and is made of bytes. After the header come:
//
//   no-GC regions     from version 4: funclet prologs and epilogs, and other unsafe stretches
//   untracked slots   each as a distance from the previous one
//   lifetimes         a stack slot, and the range in which it holds a reference
//   pointer table     registers and pushed arguments
//
// It has neither a table of tracked slots nor live sets. Both are worked out here from lifetimes.
// The two low bits of a stack offset mean interior and pinned; without funclets, the second means
// `this` in a lifetime.

#include "clr/gcinfo/x86_liveness.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "base/limits.h"
#include "clr/gcinfo/x86_pointer_table.h"

namespace aotscope::clr {
namespace {

using Base = Location::Base;

constexpr uint32_t word_size = 4;
constexpr Register ebp = 5;

// Orders slots, with the registers first.
uint64_t key_of(const GcSlot& slot) {
  return uint64_t{static_cast<uint8_t>(slot.location.base)} << 36 |
         static_cast<uint64_t>(int64_t{slot.location.value} - INT32_MIN) << 4 |
         uint64_t{slot.interior} << 3 | uint64_t{slot.pinned} << 2 | uint64_t{slot.pushed} << 1 |
         uint64_t{slot.holds_this};
}

// Distances from ebp count downwards.
Location local_at(const X86Header& header, uint32_t distance) {
  if (header.has(X86Header::ebp_frame)) return {Base::fp, static_cast<int32_t>(-distance)};
  return {Base::sp, static_cast<int32_t>(distance)};
}

void fill_header(const X86Header& header, uint8_t version, bool funclets, GcHeader& out) {
  using enum X86Header::Flag;
  static constexpr std::array<std::string_view, 4> return_kinds = {"scalar", "object", "byref",
                                                                   "float"};
  out.return_address_bias = 1;
  out.aborted_drops_registers = true;
  out.aborted_reports_anywhere = !funclets;
  if (version >= 2) out.return_kind = return_kinds[header.return_kind];
  if (header.has(ebp_frame) || header.has(double_aligned)) out.frame_register = ebp;
  out.prolog_size = header.prolog_size;
  out.epilog_size = header.epilog_size;
  out.frame_size = header.frame_size;
  out.argument_size = header.argument_size;
  out.saved_registers = header.saved_registers();
  out.varargs = header.has(varargs);
  out.has_handlers = header.has(handlers);
  out.has_localloc = header.has(localloc);
  out.double_aligned = header.has(double_aligned);
  out.edit_and_continue = header.has(edit_and_continue);
  out.profiler_callbacks = header.has(profiler_callbacks);
  out.synchronized = header.has(synchronized);
  out.async = header.has(async);
  if (out.synchronized && !funclets) out.synchronized_range = header.synchronized_range;
  if (header.has(has_gs_cookie)) out.gs_cookie = local_at(header, header.gs_cookie_offset);
  if (header.has(reverse_pinvoke)) {
    out.reverse_pinvoke_frame = local_at(header, header.reverse_pinvoke_offset);
  }

  // These have no offset of their own: those that exist lie right below the saved registers.
  uint32_t distance = header.size_below_ebp() - header.frame_size;
  const auto next_word = [&] {
    return Location{Base::fp, -static_cast<int32_t>(distance += word_size)};
  };
  if (header.has(security_object)) out.security_object = next_word();
  if (out.synchronized && funclets) next_word();
  if (out.has_localloc) next_word();
  if (header.has(generics_context)) {
    out.generics_context = next_word();
    out.generics_context_kind = header.has(context_is_method_desc) ? "method_desc" : "method_table";
  }
}

// Keeps its memory from one method to the next.
class Decoder {
 public:
  void decode(Bytes info, const GcInfoFormat& format, GcMap& out) {
    const bool funclets = format.x86_funclets || format.os != Os::windows;
    read_x86_header(info, format.version, header_);
    out.code_length = header_.code_length;
    fill_header(header_, format.version, funclets, out.header);

    Cursor cursor(info, header_.tables_position);
    for (uint32_t i = 0; i < header_.no_gc_region_count; ++i) {
      out.no_gc_regions.push_back(read_range(cursor, 0));
    }
    read_untracked(cursor);
    read_lifetimes(cursor, funclets);
    read_x86_pointer_table(cursor, header_, funclets, liveness_, out);

    list_slots(out);
    if (out.slots.size() > Limits::gc_slots) cursor.fail("too many slots");
    if (header_.has(X86Header::interruptible)) {
      list_changes(false, out, changes_);
      list_ranges(out);
      // A caller has the liveness of the byte before its return address, which the ranges give,
      // except that its call's own arguments are gone.
      if (std::ranges::any_of(out.slots, &GcSlot::pushed))
        list_changes(true, out, out.unlisted_calls);
    } else {
      list_changes(true, out, out.unlisted_calls);
      fill_safepoints(out);
    }
  }

 private:
  OffsetRange read_range(Cursor& cursor, uint32_t base) const {
    const uint64_t start = uint64_t{base} + read_x86_unsigned(cursor);
    const uint64_t end = start + read_x86_unsigned(cursor);
    if (end > header_.code_length) cursor.fail("a range ends outside the method");
    return {static_cast<uint32_t>(start), static_cast<uint32_t>(end)};
  }

  void read_untracked(Cursor& cursor) {
    untracked_.clear();
    uint32_t entry = 0;
    for (uint32_t i = 0; i < header_.untracked_count; ++i) {
      entry -= static_cast<uint32_t>(read_x86_signed(cursor));
      uint32_t offset = entry & ~3U;
      Base base = header_.has(X86Header::ebp_frame) ? Base::fp : Base::sp;
      // An aligned frame gives its arguments' offsets as if there were no padding.
      if (header_.has(X86Header::double_aligned) && offset >= header_.size_below_ebp()) {
        base = Base::fp;
        offset -= header_.size_below_ebp();
      }
      untracked_.push_back({.location = {base, static_cast<int32_t>(offset)},
                            .interior = (entry & 1) != 0,
                            .pinned = (entry & 2) != 0,
                            .tracked = false});
    }
  }

  void read_lifetimes(Cursor& cursor, bool funclets) {
    liveness_.lifetimes.clear();
    liveness_.call_slots.clear();
    OffsetRange range;
    for (uint32_t i = 0; i < header_.lifetime_count; ++i) {
      const uint32_t entry = read_x86_unsigned(cursor);
      GcSlot slot{.location = local_at(header_, entry & ~3U), .interior = (entry & 1) != 0};
      (funclets ? slot.pinned : slot.holds_this) = (entry & 2) != 0;
      range = read_range(cursor, range.start);
      liveness_.lifetimes.push_back({slot, range});
    }
  }

  // Sorts the tracked slots and gives each an index.
  void list_slots(GcMap& out) {
    // Registers are named again and again, and need no sorting or searching.
    uint32_t registers = 0;
    const auto add = [&](const GcSlot& slot) {
      if (slot.location.base == Base::in_register) {
        registers |= 1U << variant_of(slot);
      } else {
        out.slots.push_back(slot);
      }
    };
    for (const X86Lifetime& lifetime : liveness_.lifetimes) add(lifetime.slot);
    for (const X86CallSlot& entry : liveness_.call_slots) add(entry.slot);
    for (register_count_ = 0; registers != 0; registers &= registers - 1) {
      const int variant = std::countr_zero(registers);
      register_index_[variant] = register_count_++;
      out.slots.push_back({.location = {.value = variant / 4},
                           .interior = (variant & 2) != 0,
                           .holds_this = (variant & 1) != 0});
    }
    std::ranges::sort(out.slots, {}, key_of);
    out.slots.erase(std::unique(out.slots.begin(), out.slots.end()), out.slots.end());
    tracked_count_ = out.slots.size();
    out.size_live_sets(tracked_count_);
    out.slots.insert(out.slots.end(), untracked_.begin(), untracked_.end());
  }

  static unsigned variant_of(const GcSlot& slot) {
    return slot.location.value * 4 + (slot.interior ? 2 : 0) + (slot.holds_this ? 1 : 0);
  }

  uint32_t index_of(const GcSlot& slot, const GcMap& map) const {
    if (slot.location.base == Base::in_register) return register_index_[variant_of(slot)];
    const std::span tracked = std::span(map.slots).first(tracked_count_);
    return static_cast<uint32_t>(std::ranges::lower_bound(tracked, key_of(slot), {}, key_of) -
                                 tracked.begin());
  }

  // The live set at the end of the prolog and at each later change, as an interrupted frame sees
  // it or as a caller does.
  void list_changes(bool for_callers, GcMap& map, std::vector<LivePoint>& out) {
    // An offset, a slot, and whether its lifetime begins.
    events_.clear();
    for (const auto& [slot, range] : liveness_.lifetimes) {
      if (range.start >= range.end) continue;
      const uint64_t delay = for_callers && !slot.pushed ? 1 : 0;
      const uint64_t index = index_of(slot, map);
      events_.push_back((range.start + delay) << 32 | index << 1 | 1);
      events_.push_back((range.end + delay) << 32 | index << 1);
    }
    std::ranges::sort(events_);

    // Lifetimes of one slot may overlap.
    open_lifetimes_.assign(tracked_count_, 0);
    live_.assign(map.words_per_set, 0);
    out.clear();
    auto event = events_.begin();
    for (uint64_t offset = header_.prolog_size; offset <= header_.code_length;
         offset = *event >> 32) {
      for (; event != events_.end() && *event >> 32 <= offset; ++event) {
        const uint32_t slot = static_cast<uint32_t>(*event) >> 1;
        const bool was_live = open_lifetimes_[slot] > 0;
        open_lifetimes_[slot] += (*event & 1) != 0 ? 1 : -1;
        live_[slot / 64] ^= uint64_t{was_live != (open_lifetimes_[slot] > 0)} << slot % 64;
      }
      if (out.empty() || !map.live_set_equals(out.back().live, live_.data())) {
        out.push_back({static_cast<uint32_t>(offset), map.add_live_set(live_.data())});
      }
      if (event == events_.end()) break;
    }
  }

  // All is interruptible but the prolog, the no-GC regions, and the epilogs once they have begun.
  void list_ranges(GcMap& out) {
    gaps_ = out.no_gc_regions;
    for (const uint32_t start : header_.epilog_starts)
      gaps_.push_back({start + 1, start + header_.epilog_size});
    std::erase_if(gaps_, [](OffsetRange gap) { return gap.start >= gap.end; });
    gaps_.push_back({header_.code_length, header_.code_length});
    std::ranges::sort(gaps_, {}, &OffsetRange::start);

    uint32_t start = header_.prolog_size;
    size_t next = 1;
    for (const OffsetRange gap : gaps_) {
      if (start < gap.start) {
        const auto first = static_cast<uint32_t>(out.changes.size());
        while (next < changes_.size() && changes_[next].offset <= start) ++next;
        out.changes.push_back({start, changes_[next - 1].live});
        for (; next < changes_.size() && changes_[next].offset < gap.start; ++next) {
          out.changes.push_back(changes_[next]);
        }
        out.ranges.push_back(
            {{start, gap.start}, first, static_cast<uint32_t>(out.changes.size()) - first});
      }
      start = std::max(start, gap.end);
    }
  }

  // A listed call has the stack slots of an unlisted one, and the registers and arguments it names.
  void fill_safepoints(GcMap& out) {
    size_t next = 1;
    for (LivePoint& point : out.safepoints) {
      while (next < out.unlisted_calls.size() && out.unlisted_calls[next].offset <= point.offset)
        ++next;
      std::ranges::copy(out.live_set(out.unlisted_calls[next - 1].live), live_.begin());
      if (!live_.empty()) live_[0] &= ~uint64_t{0} << register_count_;
      point.live = out.add_live_set(live_.data());
    }
    for (const auto& [slot, safepoint] : liveness_.call_slots) {
      out.set_live(out.safepoints[safepoint].live, index_of(slot, out));
    }
  }

  X86Header header_;
  X86Liveness liveness_;
  std::vector<GcSlot> untracked_;
  size_t tracked_count_ = 0;
  uint8_t register_count_ = 0;
  std::array<uint8_t, 32> register_index_ = {};
  std::vector<uint64_t> events_;
  std::vector<int32_t> open_lifetimes_;
  std::vector<uint64_t> live_;
  std::vector<LivePoint> changes_;
  std::vector<OffsetRange> gaps_;
};

}  // namespace

void decode_x86_gc_info(Bytes info, const GcInfoFormat& format, GcMap& out) {
  thread_local Decoder decoder;
  decoder.decode(info, format, out);
}

}  // namespace aotscope::clr
