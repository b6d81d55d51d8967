#pragma once

#include "image/registers.h"
#include "process/memory.h"

// To run a signal handler, Linux saves the thread's registers on the stack that the handler will
// use and has it return to a trampoline that calls rt_sigreturn. musl and the arm64 kernel give
// that trampoline no unwind rules, so it is known by its code.

namespace aotscope {

bool is_signal_return(const Cpu& cpu, Bytes code);

// The interrupted registers, from the trampoline's stack pointer. Throws if they are absent.
Registers read_signal_frame(const Cpu& cpu, const Memory& memory, ProcessAddress sp);

}  // namespace aotscope
