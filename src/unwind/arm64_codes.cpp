#include <algorithm>

#include "base/error.h"
#include "unwind/xdata.h"

namespace aotscope {
namespace {

using Kind = XdataStep::Kind;

constexpr Register fp = 29;
constexpr uint32_t lr_bit = 1U << 30;
constexpr uint32_t fp_and_lr = register_run(fp, 2);
constexpr unsigned first_preserved = 19;
constexpr unsigned first_preserved_float = 8;

constexpr XdataStep end{.name = "end", .kind = Kind::end};
constexpr XdataStep set_fp{.name = "set_fp", .kind = Kind::set_frame, .frame_register = fp};
constexpr XdataStep sign{.name = "pac_sign_lr", .kind = Kind::sign};

// The two-byte codes from 0xc8 to 0xde: a register's number, then an offset in words.
XdataStep read_save(uint32_t code, const Cursor& in) {
  const uint32_t offset = bit_field(code, 0, 6) * 8;
  const uint32_t short_offset = bit_field(code, 0, 5) * 8;
  const auto general = [&](unsigned index, unsigned count) {
    if (first_preserved + index + count > 31) in.fail("an unwind code saves no real register");
    return register_run(first_preserved + index, count);
  };
  const auto floats = [](unsigned index, unsigned count) {
    return register_run(first_preserved_float + index, count);
  };
  const unsigned wide = bit_field(code, 6, 4);
  const unsigned narrow = bit_field(code, 6, 3);
  switch (code >> 8 & 0xfe) {
    case 0xc8:
    case 0xca:
      return {.name = "save_regp", .offset = offset, .saved = general(wide, 2)};
    case 0xcc:
    case 0xce:
      return {.name = "save_regp_x", .grow = offset + 8, .saved = general(wide, 2)};
    case 0xd0:
    case 0xd2:
      return {.name = "save_reg", .offset = offset, .saved = general(wide, 1)};
    case 0xd4:
      return {.name = "save_reg_x",
              .grow = short_offset + 8,
              .saved = general(bit_field(code, 5, 4), 1)};
    case 0xd6:
      return {.name = "save_lrpair", .offset = offset, .saved = general(2 * narrow, 1) | lr_bit};
    case 0xd8:
      return {.name = "save_fregp", .offset = offset, .saved_floats = floats(narrow, 2)};
    case 0xda:
      return {.name = "save_fregp_x", .grow = offset + 8, .saved_floats = floats(narrow, 2)};
    case 0xdc:
      return {.name = "save_freg", .offset = offset, .saved_floats = floats(narrow, 1)};
    default:
      return {.name = "save_freg_x",
              .grow = short_offset + 8,
              .saved_floats = floats(bit_field(code, 5, 3), 1)};
  }
}

XdataStep read_save_any(Cursor& in) {
  enum Bank { general, doubles, quads, scalable };
  const uint32_t code = read_big_endian(in, 2);
  const uint32_t bank = bit_field(code, 6, 2);
  if (bank == scalable) return {.name = "save_zreg"};
  const bool pair = bit_field(code, 14, 1) != 0;
  const uint32_t units = bit_field(code, 0, 6);
  XdataStep step{.name = "save_any_reg"};
  (bank == general ? step.saved : step.saved_floats) =
      register_run(bit_field(code, 8, 5), pair ? 2 : 1);
  if (bit_field(code, 13, 1) != 0) {
    step.grow = (units + 1) * 16;
  } else {
    step.offset = units * (pair || bank == quads ? 16 : 8);
  }
  return step;
}

// The stores at the top of a packed frame. The first of them makes room for all.
std::vector<XdataStep> packed_saves(uint32_t packed) {
  const uint32_t float_field = bit_field(packed, 13, 3);
  const uint32_t floats = float_field == 0 ? 0 : float_field + 1;
  const uint32_t generals = bit_field(packed, 16, 4);
  const bool homes_arguments = bit_field(packed, 20, 1) != 0;
  const bool saves_lr_alone = bit_field(packed, 21, 2) == 1;
  if (generals > 10) throw_damaged("packed unwind data saves {} registers", generals);

  std::vector<XdataStep> steps;
  uint32_t size = 0;
  const auto store = [&](XdataStep step, uint32_t count) {
    step.offset = size;
    size += 8 * count;
    steps.push_back(step);
  };
  // No instruction that has an unwind code both moves sp and stores x19 with lr.
  if (generals == 1 && saves_lr_alone) steps.push_back({.name = "alloc"});
  uint32_t waiting = register_run(first_preserved, generals) | (saves_lr_alone ? lr_bit : 0);
  while (waiting != 0) {
    uint32_t rest = waiting & (waiting - 1);
    rest &= rest - 1;
    store({.name = "save", .saved = waiting ^ rest}, std::popcount(waiting ^ rest));
    waiting = rest;
  }
  for (uint32_t done = 0; done < floats; done += 2) {
    const uint32_t count = std::min(2U, floats - done);
    store({.name = "save", .saved_floats = register_run(first_preserved_float + done, count)},
          count);
  }
  for (int pair = 0; homes_arguments && pair < 4; ++pair) store({.name = "nop"}, 2);
  if (!steps.empty()) steps.front().grow = static_cast<uint32_t>(align_up(size, 16));
  return steps;
}

}  // namespace

XdataStep read_arm64_code(Cursor& in) {
  const uint32_t code = in.u8();
  const uint32_t low5 = bit_field(code, 0, 5);
  const uint32_t low6 = bit_field(code, 0, 6);
  if (code < 0x20) return {.name = "alloc_s", .grow = low5 * 16};
  if (code < 0x40) {
    return {.name = "save_r19r20_x", .grow = low5 * 8, .saved = register_run(first_preserved, 2)};
  }
  if (code < 0x80) return {.name = "save_fplr", .offset = low6 * 8, .saved = fp_and_lr};
  if (code < 0xc0) return {.name = "save_fplr_x", .grow = (low6 + 1) * 8, .saved = fp_and_lr};
  if (code < 0xc8) return {.name = "alloc_m", .grow = ((code & 7) << 8 | in.u8()) * 16};
  if (code < 0xdf) return read_save(code << 8 | in.u8(), in);
  switch (code) {
    case 0xdf:
      in.skip(1);
      return {.name = "alloc_z", .kind = Kind::opaque};
    case 0xe0:
      return {.name = "alloc_l", .grow = read_big_endian(in, 3) * 16};
    case 0xe1:
      return set_fp;
    case 0xe2:
      return {
          .name = "add_fp", .kind = Kind::set_frame, .frame_register = fp, .offset = in.u8() * 8U};
    case 0xe3:
      return {.name = "nop"};
    case 0xe4:
      return end;
    case 0xe5:
      return {.name = "end_c", .kind = Kind::end_of_own, .size = 0};
    case 0xe6:
      return {.name = "save_next", .kind = Kind::next_pair};
    case 0xe7:
      return read_save_any(in);
    case 0xe8:
      return {.name = "trap_frame", .kind = Kind::opaque, .size = 0};
    case 0xe9:
      return {.name = "machine_frame", .kind = Kind::machine_frame, .size = 0};
    case 0xea:
      return {.name = "context", .kind = Kind::context, .size = 0};
    case 0xeb:
      return {.name = "ec_context", .kind = Kind::opaque, .size = 0};
    case 0xec:
      return {.name = "clear_unwound_to_call", .size = 0};
    case 0xfc:
      return sign;
    default:
      in.fail(format("unknown unwind code {:#x}", code));
  }
}

PackedSteps unpack_arm64(uint32_t packed) {
  constexpr uint32_t largest_push = 512;
  constexpr uint32_t largest_subtraction = 4080;
  const uint32_t chain_field = bit_field(packed, 21, 2);
  const bool chains_frames = chain_field >= 2;
  const uint32_t frame_size = bit_field(packed, 23, 9) * 16;

  std::vector<XdataStep> steps = packed_saves(packed);
  const uint32_t save_size = steps.empty() ? 0 : steps.front().grow;
  if (frame_size < save_size) throw_damaged("packed unwind data saves more than its frame holds");
  if (chain_field == 2) steps.insert(steps.begin(), sign);

  uint32_t locals = frame_size - save_size;
  while (locals > (chains_frames && locals == frame_size - save_size ? largest_push : 0)) {
    steps.push_back({.name = "alloc", .grow = std::min(locals, largest_subtraction)});
    locals -= steps.back().grow;
  }
  if (chains_frames) {
    steps.push_back({.name = "save", .grow = locals, .saved = fp_and_lr});
    steps.push_back(set_fp);
  }

  PackedSteps lists{.prolog = {steps.rbegin(), steps.rend()}};
  lists.prolog.push_back(end);
  // The epilog neither restores sp from fp nor loads the arguments back.
  std::ranges::copy_if(lists.prolog, std::back_inserter(lists.epilog), [](const XdataStep& step) {
    return step.kind != Kind::set_frame && (step.name != "nop" || step.grow != 0);
  });
  if (bit_field(packed, 0, 2) == 2) lists.epilog.clear();
  return lists;
}

}  // namespace aotscope
