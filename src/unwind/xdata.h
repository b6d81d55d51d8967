#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/cursor.h"
#include "unwind/windows_unwind.h"

// arm64 and arm share one design, called xdata. A header gives the function's length and where its
// epilogs start. Each unwind code then stands for exactly one instruction: an epilog's codes are in
// the order of its instructions, and the prolog's are in reverse. So at any instruction, the codes
// from some point to the end of a list are what remains to be undone.
//
// A frame of a common shape needs no xdata. A few fields packed into the runtime function stand for
// the codes.

namespace aotscope {

// One unwind code, told as what the prolog's instruction does.
struct XdataStep {
  enum class Kind : uint8_t {
    plain,          // moves sp down by `grow`, then stores registers upward from sp + `offset`
    next_pair,      // stores the two registers after the last pair, above that pair
    set_frame,      // `frame_register` = sp + `offset`
    sign,           // signs the return address
    machine_frame,  // sp and the return address were stored by the kernel
    context,        // all registers were
    opaque,         // makes a frame that these rules can't describe
    end_of_own,     // the codes after it are of the function that this fragment belongs to
    end,
  };

  std::string_view name;
  Kind kind = Kind::plain;
  uint8_t size = 4;  // of the instruction; an `end` has one only in an epilog
  Register frame_register = 0;
  uint32_t grow = 0;
  uint32_t offset = 0;
  uint32_t saved = 0;         // a bit for each general register
  uint32_t saved_floats = 0;  // and for each floating-point one
};

// Lists in the order of the codes, each with its `end`.
struct PackedSteps {
  std::vector<XdataStep> prolog;
  std::vector<XdataStep> epilog;  // empty if there is none
};

// A mask of `count` registers from `first` on.
constexpr uint32_t register_run(unsigned first, unsigned count) {
  return static_cast<uint32_t>(((uint64_t{1} << count) - 1) << first);
}

constexpr uint32_t bit_field(uint32_t word, unsigned first, unsigned width) {
  return word >> first & register_run(0, width);
}

// The operand bytes of a code, which are most significant first.
uint32_t read_big_endian(Cursor& in, unsigned count);

XdataStep read_arm64_code(Cursor& in);
PackedSteps unpack_arm64(uint32_t packed);
XdataStep read_arm_code(Cursor& in);
PackedSteps unpack_arm(uint32_t packed);

WindowsUnwindHeader read_xdata_header(Arch arch, Bytes unwind);
void append_xdata_layout(const WindowsFunction& function, CodePart::Kind kind, MethodLayout& out);
void append_xdata_rules(const WindowsFunction& function, UnwindTable& out);

}  // namespace aotscope
