#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "image/registers.h"

// The structures in which operating systems store a stopped thread's registers, for x64 and arm64.
// The result is marked as interrupted.

namespace aotscope {

// Bytes from the start of a Windows CONTEXT that cover the general registers on either CPU.
inline constexpr uint64_t windows_context_size = 0x110;

// CONTEXT, which .NET uses on every operating system.
Registers read_windows_context(const Cpu& cpu, Bytes context);
// user_regs_struct, as in a core's NT_PRSTATUS note and from ptrace.
Registers read_linux_registers(const Cpu& cpu, Bytes registers);

}  // namespace aotscope
