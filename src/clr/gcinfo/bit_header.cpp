// The header of GC info on x64, arm64 and arm. Its first bit chooses a form. The slim one says only
// whether the usual frame register is in use, and its method has no interruptible range. The fat
// one has a flag for each optional field, and those that are present follow in a fixed order.
//
//   Version 1  nine flags
//           2  a tenth, for a reverse P/Invoke frame; a return kind
//           3  the same bits, but a safepoint lists scratch registers too
//           4  no return kind, security object or PSPSym; code offsets are scaled; a safepoint is
//              a return address, not the byte before; the generics context is found from the frame
//           5  changes only x86

#include "clr/gcinfo/bit_header.h"

#include <array>

#include "image/gc_map.h"

namespace aotscope::clr {
namespace {

enum Flag : uint32_t {
  varargs = 0x1,
  security_object = 0x2,
  gs_cookie = 0x4,
  psp_sym = 0x8,
  generics_context = 0x30,
  frame_register = 0x40,
  only_leaf_or_tail_calls = 0x80,
  edit_and_continue = 0x100,
  reverse_pinvoke = 0x200,
};

constexpr BitEncoding x64_encoding = {.code_shift = 0,
                                      .stack_shift = 3,
                                      .fat_return_kind_bits = 4,
                                      .code_length = 8,
                                      .header_slot = 6,
                                      .frame_register = 3,
                                      .edit_and_continue = 4,
                                      .safepoint_count = 2,
                                      .range_count = 1,
                                      .range_gap = 6,
                                      .register_count = 2,
                                      .stack_slot_count = 2,
                                      .untracked_count = 1,
                                      .register_number = 3,
                                      .register_delta = 2};
constexpr BitEncoding arm64_encoding = [] {
  BitEncoding encoding = x64_encoding;
  encoding.code_shift = 2;
  encoding.frame_register = 2;
  encoding.safepoint_count = 3;
  encoding.register_count = 3;
  return encoding;
}();
constexpr BitEncoding arm_encoding = {.code_shift = 1,
                                      .stack_shift = 2,
                                      .fat_return_kind_bits = 2,
                                      .code_length = 7,
                                      .header_slot = 5,
                                      .frame_register = 1,
                                      .edit_and_continue = 3,
                                      .safepoint_count = 3,
                                      .range_count = 2,
                                      .range_gap = 4,
                                      .register_count = 2,
                                      .stack_slot_count = 3,
                                      .untracked_count = 3,
                                      .register_number = 2,
                                      .register_delta = 1};

// Two bits for each of two return registers. A 3 is "not recorded".
constexpr std::array<std::string_view, 16> return_kinds = {
    "scalar",         "object",         "byref",         "",
    "scalar, object", "object, object", "byref, object", "",
    "scalar, byref",  "object, byref",  "byref, byref"};
constexpr std::array<std::string_view, 4> context_kinds = {"", "method_table", "method_desc",
                                                           "this"};

// The fields up to the code length.
struct Start {
  bool fat = false;
  uint32_t flags = 0;
  std::string_view return_kind;
  uint32_t code_length = 0;
};

Start read_start(BitCursor& bits, const BitEncoding& encoding, uint8_t version) {
  Start start{.fat = bits.bit()};
  if (start.fat) {
    start.flags = static_cast<uint32_t>(bits.bits(version == 1 ? 9 : 10));
  } else if (bits.bit()) {
    start.flags = frame_register;
  }
  if (version >= 4) {
    start.flags &= ~(security_object | psp_sym);
  } else if (version >= 2) {
    start.return_kind = return_kinds[bits.bits(start.fat ? encoding.fat_return_kind_bits : 2)];
  }
  const uint32_t length = read_unsigned(bits, encoding.code_length);
  if (length == 0 || length > uint32_t{INT32_MAX} >> encoding.code_shift) {
    bits.fail("the code length is impossible");
  }
  start.code_length = length << encoding.code_shift;
  return start;
}

// The usual register is stored as 0.
Register read_frame_register(BitTables& tables) {
  const uint32_t stored = read_unsigned(tables.bits, tables.encoding.frame_register);
  const uint64_t number =
      tables.cpu.arch == Arch::arm ? uint64_t{stored ^ 7} + 4 : stored ^ tables.cpu.frame_pointer;
  if (number >= tables.cpu.registers.size()) tables.bits.fail("the frame register does not exist");
  return static_cast<Register>(number);
}

void read_optional_fields(BitTables& tables, uint32_t flags, uint8_t version, GcMap& out) {
  using enum Location::Base;
  BitCursor& bits = tables.bits;
  const BitEncoding& encoding = tables.encoding;
  const Arch arch = tables.cpu.arch;
  GcHeader& header = out.header;
  const auto slot_from = [&](Location::Base base) {
    return Location{base, read_signed(bits, encoding.header_slot) << encoding.stack_shift};
  };
  const Location::Base frame = (flags & frame_register) != 0 ? fp : sp;

  if ((flags & (gs_cookie | security_object | generics_context)) != 0) {
    header.prolog_size = (read_unsigned(bits, BitEncoding::prolog_size) + 1) << tables.offset_shift;
  }
  if ((flags & gs_cookie) != 0) {
    const uint32_t epilog = read_unsigned(bits, BitEncoding::epilog_size) << tables.offset_shift;
    if (epilog > out.code_length) bits.fail("the epilog is longer than the method");
    header.epilog_size = epilog;
    header.gs_cookie_range = {*header.prolog_size, out.code_length - epilog};
  }
  if ((flags & security_object) != 0) header.security_object = slot_from(caller_sp);
  if ((flags & gs_cookie) != 0) header.gs_cookie = slot_from(caller_sp);
  if ((flags & psp_sym) != 0) header.psp_sym = slot_from(arch == Arch::x64 ? sp : caller_sp);
  if ((flags & generics_context) != 0) {
    header.generics_context = slot_from(version >= 4 ? frame : caller_sp);
    header.generics_context_kind = context_kinds[(flags & generics_context) >> 4];
  }
  if ((flags & frame_register) != 0) header.frame_register = read_frame_register(tables);
  if ((flags & edit_and_continue) != 0) {
    header.edit_and_continue = true;
    header.edit_and_continue_area = read_unsigned(bits, encoding.edit_and_continue);
    if (arch == Arch::arm64) {
      header.edit_and_continue_frame = read_unsigned(bits, encoding.edit_and_continue);
    }
  }
  if ((flags & reverse_pinvoke) != 0) header.reverse_pinvoke_frame = slot_from(frame);
  header.outgoing_area = read_unsigned(bits, BitEncoding::outgoing_area) << encoding.stack_shift;
}

}  // namespace

const BitEncoding& bit_encoding(Arch arch) {
  return arch == Arch::x64 ? x64_encoding : arch == Arch::arm64 ? arm64_encoding : arm_encoding;
}

uint32_t read_bit_code_length(Bytes info, const GcInfoFormat& format) {
  BitCursor bits(info);
  return read_start(bits, bit_encoding(format.arch), format.version).code_length;
}

BitTables read_bit_header(Bytes info, const GcInfoFormat& format, GcMap& out) {
  BitTables tables{BitCursor(info), bit_encoding(format.arch), cpu_of(format.arch)};
  if (format.version >= 4) tables.offset_shift = tables.encoding.code_shift;
  const Start start = read_start(tables.bits, tables.encoding, format.version);
  out.code_length = start.code_length;

  GcHeader& header = out.header;
  header.return_address_bias = format.version < 4 ? 1 : 0;
  header.return_kind = start.return_kind;
  header.varargs = (start.flags & varargs) != 0;
  if (format.arch == Arch::x64) {
    header.reports_only_leaf = (start.flags & only_leaf_or_tail_calls) != 0;
    header.parent_of_funclet_reports = !header.reports_only_leaf;
  } else {
    header.has_tail_calls = (start.flags & only_leaf_or_tail_calls) != 0;
  }
  // A callee preserves it, but the runtime does not report it for a caller.
  if (format.arch == Arch::arm64) header.scratch_registers |= 1U << tables.cpu.frame_pointer;

  if (start.fat) {
    read_optional_fields(tables, start.flags, format.version, out);
  } else if (start.flags == frame_register) {
    header.frame_register = tables.cpu.frame_pointer;
  }
  tables.safepoint_count = read_unsigned(tables.bits, tables.encoding.safepoint_count);
  if (start.fat) tables.range_count = read_unsigned(tables.bits, tables.encoding.range_count);
  return tables;
}

}  // namespace aotscope::clr
