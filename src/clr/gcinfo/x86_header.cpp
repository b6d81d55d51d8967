// The header of x86 GC info. After the code length, one byte picks the nearest of 128 common
// headers, and while a byte's top bit is set another follows that corrects one field: it sets a
// small value, toggles a flag, or shifts more bits into a size. Then come the numbers that the
// flags call for, and the epilogs.

#include "clr/gcinfo/x86_header.h"

#include <utility>

#include "clr/gcinfo/x86_tables.h"

namespace aotscope::clr {
namespace {

constexpr uint8_t more_bytes = 0x80;
constexpr uint32_t word_size = 4;

// The first code of each kind of correction.
enum Code : uint32_t {
  set_frame = 0x00,
  set_arguments = 0x08,
  set_prolog = 0x11,
  set_epilog = 0x22,
  set_epilogs = 0x2d,
  set_untracked = 0x37,
  toggle_flag = 0x3b,
  count_untracked_later = 0x47,
  second_set = 0x4f,
  extend_frame = 0x50,
  extend_arguments = 0x60,
  extend_prolog = 0x70,
  extend_epilog = 0x78,
};

// Fields that only the reader needs.
struct Pending {
  uint32_t epilogs = 0;
  bool many_no_gc_regions = false;
};

uint32_t finish_number(Cursor& cursor, uint8_t byte, uint32_t value) {
  for (unsigned length = 1; (byte & more_bytes) != 0; ++length) {
    if (length == 5) cursor.fail("a number does not end");
    byte = cursor.u8();
    value = value << 7 | (byte & 0x7f);
  }
  return value;
}

// Version 5 gives the return kind a third bit, for async methods, which moves the later codes.
bool apply_second_set(uint32_t code, uint8_t version, Pending& pending, X86Header& out) {
  constexpr uint32_t most_regions = 4;
  const uint32_t set_regions = version >= 5 ? 8 : 4;
  if (code < set_regions) {
    out.return_kind = code & 3;
    out.flags = code >= 4 ? out.flags | X86Header::async : out.flags & ~X86Header::async;
  } else {
    out.no_gc_region_count = code - set_regions;
    pending.many_no_gc_regions = out.no_gc_region_count > most_regions;
  }
  return code <= set_regions + most_regions + 1;
}

void apply(uint32_t code, Pending& pending, X86Header& out) {
  if (code >= extend_epilog) {
    out.epilog_size = out.epilog_size << 3 | (code - extend_epilog);
  } else if (code >= extend_prolog) {
    out.prolog_size = out.prolog_size << 3 | (code - extend_prolog);
  } else if (code >= extend_arguments) {
    out.argument_size = out.argument_size << 4 | (code - extend_arguments) * word_size;
  } else if (code >= extend_frame) {
    out.frame_size = out.frame_size << 4 | (code - extend_frame) * word_size;
  } else if (code == count_untracked_later) {
    out.flags |= X86Header::many_untracked;
  } else if (code >= toggle_flag) {
    out.flags ^= 1U << (code - toggle_flag);
  } else if (code >= set_untracked) {
    out.untracked_count = code - set_untracked;
    out.flags &= ~X86Header::many_untracked;
  } else if (code >= set_epilogs) {
    pending.epilogs = code - set_epilogs;
  } else if (code >= set_epilog) {
    out.epilog_size = code - set_epilog;
  } else if (code >= set_prolog) {
    out.prolog_size = code - set_prolog;
  } else if (code >= set_arguments) {
    out.argument_size = (code - set_arguments) * word_size;
  } else {
    out.frame_size = (code - set_frame) * word_size;
  }
}

Pending read_fields(Cursor& cursor, uint8_t version, X86Header& out) {
  uint8_t byte = cursor.u8();
  const X86CommonHeader& common = x86_common_headers[byte & 0x7f];
  Pending pending{.epilogs = common.epilogs};
  out.flags = common.flags;
  out.prolog_size = common.prolog_size;
  out.epilog_size = common.epilog_size;
  out.argument_size = common.argument_words * word_size;
  out.frame_size = common.frame_words * word_size;
  out.untracked_count = common.untracked_count;
  while ((byte & more_bytes) != 0) {
    byte = cursor.u8();
    if ((byte & 0x7f) != second_set) {
      apply(byte & 0x7f, pending, out);
    } else if (byte = cursor.u8(); !apply_second_set(byte & 0x7f, version, pending, out)) {
      cursor.fail("the header has an unknown code");
    }
  }
  return pending;
}

void read_epilogs(Cursor& cursor, uint32_t epilogs, X86Header& out) {
  constexpr uint32_t one_at_the_end = 3;
  uint32_t start = 0;
  for (uint32_t i = 0; i < epilogs / 2; ++i) {
    start +=
        epilogs == one_at_the_end ? out.code_length - out.epilog_size : read_x86_unsigned(cursor);
    if (uint64_t{start} + out.epilog_size > out.code_length) {
      cursor.fail("an epilog ends outside the method");
    }
    out.epilog_starts.push_back(start);
  }
}

}  // namespace

uint32_t read_x86_unsigned(Cursor& cursor) {
  const uint8_t byte = cursor.u8();
  return finish_number(cursor, byte, byte & 0x7f);
}

int32_t read_x86_signed(Cursor& cursor) {
  const uint8_t byte = cursor.u8();
  const uint32_t magnitude = finish_number(cursor, byte, byte & 0x3f);
  return static_cast<int32_t>((byte & 0x40) != 0 ? -magnitude : magnitude);
}

void read_x86_header(Bytes info, uint8_t version, X86Header& out) {
  out = {.epilog_starts = std::move(out.epilog_starts)};
  out.epilog_starts.clear();
  Cursor cursor(info);
  const auto number = [&] { return read_x86_unsigned(cursor); };
  out.code_length = number();
  if (out.code_length == 0 || out.code_length > INT32_MAX)
    cursor.fail("the code length is impossible");
  const Pending pending = read_fields(cursor, version, out);
  if (out.prolog_size > out.code_length) cursor.fail("the prolog is longer than the method");

  if (out.has(X86Header::many_untracked)) out.untracked_count = number();
  if (out.has(X86Header::has_lifetimes)) out.lifetime_count = number();
  if (out.has(X86Header::has_gs_cookie)) out.gs_cookie_offset = number();
  if (out.has(X86Header::synchronized)) out.synchronized_range = {number(), number()};
  if (out.has(X86Header::reverse_pinvoke)) out.reverse_pinvoke_offset = number();
  if (pending.many_no_gc_regions) out.no_gc_region_count = number();
  read_epilogs(cursor, pending.epilogs, out);
  // The distance to the last table, for a reader that skips the others.
  if (out.has(X86Header::many_untracked) || out.has(X86Header::has_lifetimes) ||
      out.no_gc_region_count > 0) {
    number();
  }
  out.tables_position = cursor.position();
}

}  // namespace aotscope::clr
