#pragma once

#include <cstdint>
#include <vector>

#include "unwind/windows_unwind.h"

// x64 unwind data lists, last first, the prolog's instructions that move rsp, set the frame
// register or save a register, each with the offset at which it ends. It may end in another runtime
// function, whose frame this code runs in.
//
// Epilogs have no codes. They have a fixed form instead, by which an unwinder knows them: one
// instruction that frees the locals, the pops, and a return or a jump.

namespace aotscope {

struct FrameRules;

// A frame as its prolog leaves it.
struct X64Frame {
  struct Push {
    Register number;
    int64_t depth;  // of rsp below the CFA, after the push
  };

  std::vector<Push> pushes;
  int64_t depth = 8;
};

WindowsUnwindHeader read_x64_header(Bytes unwind);
void append_x64_layout(const WindowsFunction& function, CodePart::Kind kind, MethodLayout& out);
void append_x64_rules(const WindowsFunction& function, UnwindTable& out);

// Finds the epilogs in the code from `body_start` on, and sets their rules.
void append_x64_epilogs(const WindowsFunction& function, uint32_t body_start, const X64Frame& frame,
                        const FrameRules& body, UnwindTable& out);

}  // namespace aotscope
