#pragma once

#include <optional>

#include "coreclr/instance.h"
#include "image/runtime.h"

// Where managed code calls the runtime or native code, a record on the stack keeps enough of its
// registers to go on from there without unwinding what it called. A call in the other direction
// needs none: the managed callee has unwind data, and the record further out leads past its caller.

namespace aotscope::coreclr {

// Nothing for the record of a P/Invoke that is not in progress.
std::optional<TransitionRecord> read_record(const Instance& clr, ProcessAddress address);

}  // namespace aotscope::coreclr
