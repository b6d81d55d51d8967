#pragma once

#include "art/method_header.h"
#include "image/unwind_table.h"

// ART walks a stack only at safepoints, so it records one frame layout for a method: its size, and
// the registers saved at its top, the highest-numbered first. There is no frame pointer. Rules for
// every instruction come from following the stack pointer through the code, which also covers the
// JNI stubs, whose frames grow around the native call.

namespace aotscope::art {

// Appends to `out`.
void append_frame_rules(const MethodHeader& header, const Cpu& cpu, Bytes code, Rva address,
                        UnwindTable& out);

}  // namespace aotscope::art
