#include "base/error.h"
#include "unwind/xdata.h"

// Thumb-2 has instructions of two and of four bytes, so most operations have a code for each.

namespace aotscope {
namespace {

using Kind = XdataStep::Kind;

constexpr uint8_t narrow = 2;
constexpr uint8_t wide = 4;
constexpr uint32_t r11_bit = 1U << 11;
constexpr uint32_t lr_bit = 1U << 14;

XdataStep allocate(uint8_t size, uint32_t words) {
  return {.name = "alloc", .size = size, .grow = words * 4};
}

XdataStep push(uint8_t size, uint32_t registers, bool with_lr) {
  const uint32_t saved = registers | (with_lr ? lr_bit : 0);
  return {.name = "push", .size = size, .grow = std::popcount(saved) * 4U, .saved = saved};
}

XdataStep push_floats(unsigned first, unsigned count) {
  return {.name = "vpush", .grow = count * 8, .saved_floats = register_run(first, count)};
}

XdataStep push_lr_and_allocate(uint32_t words) {
  return {.name = "push", .grow = words * 4, .saved = lr_bit};
}

XdataStep nop(uint8_t size) { return {.name = "nop", .size = size}; }

XdataStep end(uint8_t size) { return {.name = "end", .kind = Kind::end, .size = size}; }

struct PackedFields {
  explicit PackedFields(uint32_t packed)
      : return_form(bit_field(packed, 13, 2)),
        homes_arguments(bit_field(packed, 15, 1) != 0),
        register_count(bit_field(packed, 16, 3) + 1),
        saves_floats(bit_field(packed, 19, 1) != 0),
        saves_lr(bit_field(packed, 20, 1) != 0),
        chains_frames(bit_field(packed, 21, 1) != 0),
        words(bit_field(packed, 22, 10)) {
    // Up to four words may be allocated by pushing, or released by popping, the registers below r4.
    if (words >= 0x3f4) {
      prolog_folds = (words & 4) != 0;
      epilog_folds = (words & 8) != 0;
      words = (words & 3) + 1;
    }
  }

  // Without lr.
  uint32_t pushed(bool folds) const {
    return (folds ? register_run(4 - words, words) : 0) |
           (saves_floats ? 0 : register_run(4, register_count)) | (chains_frames ? r11_bit : 0);
  }

  // The steps below the pushed registers.
  std::vector<XdataStep> locals(bool folds) const {
    std::vector<XdataStep> steps;
    if (words != 0 && !folds) steps.push_back(allocate(words < 0x80 ? narrow : wide, words));
    if (saves_floats && register_count != 8) steps.push_back(push_floats(8, register_count));
    return steps;
  }

  enum ReturnForm : uint32_t { by_pop, narrow_branch, wide_branch, no_epilog };

  uint32_t return_form;
  bool homes_arguments;
  uint32_t register_count;
  bool saves_floats;
  bool saves_lr;
  bool chains_frames;
  uint32_t words;
  bool prolog_folds = false;
  bool epilog_folds = false;
};

std::vector<XdataStep> packed_prolog(const PackedFields& frame) {
  std::vector<XdataStep> steps = frame.locals(frame.prolog_folds);
  const uint32_t pushed = frame.pushed(frame.prolog_folds);
  if (frame.chains_frames) steps.push_back(nop(pushed == r11_bit ? narrow : wide));
  if (pushed != 0 || frame.saves_lr) {
    steps.push_back(push(pushed <= 0xff ? narrow : wide, pushed, frame.saves_lr));
  }
  if (frame.homes_arguments) steps.push_back(allocate(narrow, 4));
  steps.push_back(end(0));
  return steps;
}

std::vector<XdataStep> packed_epilog(const PackedFields& frame) {
  if (frame.return_form == PackedFields::no_epilog) return {};
  std::vector<XdataStep> steps = frame.locals(frame.epilog_folds);
  const uint32_t popped = frame.pushed(frame.epilog_folds);
  const bool pops_pc = frame.saves_lr && frame.return_form == PackedFields::by_pop;
  const bool loads_pc_last = pops_pc && frame.homes_arguments;
  const bool pops_link = frame.saves_lr && !loads_pc_last;
  if (popped != 0 || pops_link) {
    // The narrow pop has a bit for pc, but none for lr.
    const bool fits = popped <= 0xff && (!pops_link || pops_pc);
    steps.push_back(push(fits ? narrow : wide, popped, pops_link));
  }
  if (frame.homes_arguments) {
    steps.push_back(loads_pc_last ? push_lr_and_allocate(5) : allocate(narrow, 4));
  }
  steps.push_back(end(static_cast<uint8_t>(frame.return_form * 2)));
  return steps;
}

}  // namespace

XdataStep read_arm_code(Cursor& in) {
  const uint32_t code = in.u8();
  if (code < 0x80) return allocate(narrow, code);
  if (code < 0xc0) return push(wide, (code & 0x1f) << 8 | in.u8(), (code & 0x20) != 0);
  if (code < 0xd0) {
    return {.name = "set_frame",
            .kind = Kind::set_frame,
            .size = narrow,
            .frame_register = static_cast<Register>(code & 15)};
  }
  if (code < 0xd8) return push(narrow, register_run(4, (code & 3) + 1), (code & 4) != 0);
  if (code < 0xe0) return push(wide, register_run(4, (code & 3) + 5), (code & 4) != 0);
  if (code < 0xe8) return push_floats(8, (code & 7) + 1);
  if (code < 0xec) return allocate(wide, (code & 3) << 8 | in.u8());
  if (code < 0xee) return push(narrow, in.u8(), (code & 1) != 0);
  switch (code) {
    case 0xee:
      in.skip(1);
      return {.name = "custom_frame", .kind = Kind::opaque, .size = 0};
    case 0xef:
      return push_lr_and_allocate(in.u8() & 15);
    case 0xf5:
    case 0xf6: {
      const unsigned first = in.peek() >> 4;
      const unsigned last = in.u8() & 15;
      if (last < first) in.fail("an unwind code saves no real register");
      return push_floats(first + (code == 0xf6 ? 16 : 0), last - first + 1);
    }
    case 0xf7:
      return allocate(narrow, read_big_endian(in, 2));
    case 0xf8:
      return allocate(narrow, read_big_endian(in, 3));
    case 0xf9:
      return allocate(wide, read_big_endian(in, 2));
    case 0xfa:
      return allocate(wide, read_big_endian(in, 3));
    case 0xfb:
      return nop(narrow);
    case 0xfc:
      return nop(wide);
    case 0xfd:
      return end(narrow);
    case 0xfe:
      return end(wide);
    case 0xff:
      return end(0);
    default:
      in.fail(format("unknown unwind code {:#x}", code));
  }
}

PackedSteps unpack_arm(uint32_t packed) {
  const PackedFields frame(packed);
  return {packed_prolog(frame), packed_epilog(frame)};
}

}  // namespace aotscope
