#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "image/location.h"
#include "image/method_tables.h"

namespace aotscope {

class Row;

// What a method's GC info says about its frame. A format fills in the fields that it has.
struct GcHeader {
  // The format's rules for a live-slot query.
  uint32_t scratch_registers = 0;   // a bit for each register that a caller does not report
  uint8_t return_address_bias = 0;  // 1 if a caller in a range is taken to be inside its call
  bool parent_of_funclet_reports = false;  // its tracked slots; if not, the funclet has done so
  bool aborted_drops_registers = false;    // and pushed arguments, but not `this`
  bool aborted_reports_anywhere = false;   // not only inside a range

  bool reports_only_leaf = false;
  bool varargs = false;
  bool has_tail_calls = false;
  bool has_handlers = false;
  bool has_localloc = false;
  bool double_aligned = false;
  bool edit_and_continue = false;
  bool profiler_callbacks = false;
  bool synchronized = false;
  bool async = false;

  std::optional<Register> frame_register;  // what Location::Base::fp stands for
  std::string_view return_kind;            // "object", "scalar, byref" and so on
  std::string_view generics_context_kind;  // "this", "method_desc" or "method_table"

  // In bytes.
  std::optional<uint32_t> prolog_size;
  std::optional<uint32_t> epilog_size;
  std::optional<uint32_t> frame_size;
  std::optional<uint32_t> argument_size;
  std::optional<uint32_t> outgoing_area;  // at sp; its slots are scratch
  std::optional<uint32_t> edit_and_continue_area;
  std::optional<uint32_t> edit_and_continue_frame;

  std::optional<Location> security_object;
  std::optional<Location> gs_cookie;
  std::optional<Location> psp_sym;
  std::optional<Location> generics_context;
  std::optional<Location> reverse_pinvoke_frame;
  std::optional<OffsetRange> gs_cookie_range;
  std::optional<OffsetRange> synchronized_range;

  // A bit for each register that the prolog saves.
  uint32_t saved_registers = 0;
  uint32_t saved_float_registers = 0;
  std::optional<uint32_t> dex_registers;
};

struct GcSlot {
  Location location;
  bool interior = false;
  bool pinned = false;
  bool tracked = true;      // an untracked slot is live throughout, and in no live set
  bool pushed = false;      // x86: an argument that waits for its call
  bool holds_this = false;  // x86: kept alive for a lock or a generics context

  bool operator==(const GcSlot&) const = default;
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

// From `offset` to the next entry, `bytes` of arguments lie below the frame.
struct PushedBytes {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

// A method that was inlined at a stack map.
struct InlinedFrame {
  std::optional<uint32_t> dex_method_index;
  std::optional<uint32_t> dex_pc;
};

// Where a dex register's value is at a stack map.
struct DexRegister {
  enum class Kind : uint8_t {
    dead,
    stack,  // `value` is the offset from sp
    constant,
    in_register,
    in_register_high,  // the upper half of a 64-bit register
    in_float_register,
    in_float_register_high,
  };

  Kind kind = Kind::dead;
  int32_t value = 0;
};

// What ART records at a safepoint besides the live set.
struct StackMap {
  enum class Kind : uint8_t { normal, catch_entry, osr, debug };

  Kind kind = Kind::normal;
  std::optional<uint32_t> dex_pc;
  uint32_t first_inlined = 0;  // into GcMap::inlined_frames; outermost first
  uint32_t inlined_count = 0;
  uint32_t first_dex_register = 0;  // into GcMap::dex_registers; v0 first, inlined frames' last
  uint32_t dex_register_count = 0;
};

// Which registers and stack slots hold references, at each point where a collector may stop a
// method. Decoders refill one in place, so a loop over methods does not allocate.
struct GcMap {
  uint32_t code_length = 0;
  GcHeader header;
  std::vector<GcSlot> slots;
  std::vector<LivePoint> safepoints;  // by offset, which is a return address and may repeat
  std::vector<InterruptibleRange> ranges;
  std::vector<LivePoint> changes;  // by offset; each holds until the next, or its range's end

  // Each live set is `words_per_set` words here, with a bit for each tracked slot. Those come
  // first.
  std::vector<uint64_t> live_words;
  uint32_t words_per_set = 0;

  // x86 only. It lists no call at which only stack slots are live: these are the sets at such
  // calls, by return address, each holding until the next.
  std::vector<LivePoint> unlisted_calls;
  // x86 only. There, sp in a location stands for the real sp plus the bytes pushed at that offset.
  std::vector<PushedBytes> pushed_bytes;
  std::vector<OffsetRange> no_gc_regions;

  // ART only: a stack map for each safepoint, in the same order.
  std::vector<StackMap> stack_maps;
  std::vector<InlinedFrame> inlined_frames;
  std::vector<DexRegister> dex_registers;

  // Empties the map and keeps its memory.
  void clear();
  // Sizes live sets for this many slots. Call it before adding any.
  void size_live_sets(size_t tracked_slots);
  // Appends `count` empty sets and returns the first. Throws past Limits::gc_live_set_bytes.
  LiveSetId add_live_sets(size_t count = 1);
  // Appends a copy of `words_per_set` words.
  LiveSetId add_live_set(const uint64_t* words);
  void set_live(LiveSetId id, uint32_t slot) {
    live_words[size_t{id} * words_per_set + slot / 64] |= uint64_t{1} << slot % 64;
  }

  std::span<const uint64_t> live_set(LiveSetId id) const {
    return std::span(live_words).subspan(size_t{id} * words_per_set, words_per_set);
  }
  bool live_set_equals(LiveSetId id, const uint64_t* words) const {
    // Nearly every set is one word, for which a call to memcmp costs more than this loop.
    for (const uint64_t word : live_set(id)) {
      if (word != *words++) return false;
    }
    return true;
  }
  std::span<const LivePoint> changes_in(const InterruptibleRange& range) const {
    return std::span(changes).subspan(range.first_change, range.change_count);
  }
  std::span<const InlinedFrame> inlined_at(const StackMap& map) const {
    return std::span(inlined_frames).subspan(map.first_inlined, map.inlined_count);
  }
  std::span<const DexRegister> dex_registers_at(const StackMap& map) const {
    return std::span(dex_registers).subspan(map.first_dex_register, map.dex_register_count);
  }
  uint32_t pushed_bytes_at(uint32_t offset) const;
};

// Adds the fields that the header has, under their JSON names.
void describe_gc_header(const GcHeader& header, const Cpu& cpu, Row& out);

// "rbx", "r14:interior", "esi:this" or "fp-0x10:interior:pinned".
void spell_slot(const GcSlot& slot, const Cpu& cpu, Text& out);

// "default", "catch", "osr" or "debug".
std::string_view stack_map_kind_name(StackMap::Kind kind);

// "x19", "sp+0x10", "#5", "f8" or "dead"; ":high" marks the upper half of a register.
void spell_dex_register(DexRegister where, const Cpu& cpu, Text& out);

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
