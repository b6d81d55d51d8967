#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/cursor.h"
#include "image/method_tables.h"

namespace aotscope::clr {

// The start of an x86 method's GC info, which is also all the unwind information that it has.
struct X86Header {
  // In the order in which the encoding toggles them.
  enum Flag : uint32_t {
    edi_saved = 1 << 0,
    esi_saved = 1 << 1,
    ebx_saved = 1 << 2,
    ebp_saved = 1 << 3,
    ebp_frame = 1 << 4,
    interruptible = 1 << 5,
    double_aligned = 1 << 6,  // ebp is set up, but locals are addressed from esp
    security_object = 1 << 7,
    handlers = 1 << 8,
    localloc = 1 << 9,
    edit_and_continue = 1 << 10,
    has_lifetimes = 1 << 11,
    many_untracked = 1 << 12,
    varargs = 1 << 13,
    profiler_callbacks = 1 << 14,
    has_gs_cookie = 1 << 15,
    synchronized = 1 << 16,
    generics_context = 1 << 17,
    context_is_method_desc = 1 << 18,
    reverse_pinvoke = 1 << 19,
    async = 1 << 20,
  };

  uint32_t flags = 0;
  uint8_t return_kind = 0;  // scalar, object, byref, float

  // In bytes.
  uint32_t code_length = 0;
  uint32_t prolog_size = 0;
  uint32_t epilog_size = 0;    // of each epilog
  uint32_t frame_size = 0;     // the locals, without saved registers
  uint32_t argument_size = 0;  // on the stack; the method pops them unless it is varargs
  uint32_t gs_cookie_offset = 0;
  uint32_t reverse_pinvoke_offset = 0;

  OffsetRange synchronized_range;
  std::vector<uint32_t> epilog_starts;

  // The sizes of the tables that follow, and where in the GC info they start.
  uint32_t no_gc_region_count = 0;
  uint32_t untracked_count = 0;
  uint32_t lifetime_count = 0;
  uint64_t tables_position = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  // A bit for each register, by its number.
  uint32_t saved_registers() const { return register_mask(flags); }
  // The locals and the saved registers other than ebp.
  uint32_t size_below_ebp() const {
    return frame_size + 4 * std::popcount(flags & (edi_saved | esi_saved | ebx_saved));
  }

  // Turns the encoding's four bits (edi, esi, ebx, ebp from the lowest) into register bits.
  static constexpr uint32_t register_mask(uint32_t bits) {
    return (bits & 1) << 7 | (bits & 2) << 5 | (bits & 4) << 1 | (bits & 8) << 2;
  }
};

// Refills `out` and keeps its memory. `version` is that of the GC info. The bytes pushed at each
// offset of a method without an ebp frame are in its GcMap.
void read_x86_header(Bytes info, uint8_t version, X86Header& out);

// x86 GC info's numbers: seven bits a byte, most significant first.
uint32_t read_x86_unsigned(Cursor& cursor);
int32_t read_x86_signed(Cursor& cursor);

}  // namespace aotscope::clr
