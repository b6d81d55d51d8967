#pragma once

#include "base/diagnostics.h"
#include "base/input.h"
#include "process/process.h"

// A core is an ELF file whose loadable segments are the process's memory, or the parts of it that
// the writer chose. Notes hold the rest: NT_PRSTATUS for each thread, NT_FILE for the mapped files,
// NT_AUXV for what the kernel told the program at its start, and NT_SIGINFO for the fatal signal.
// The kernel, createdump, gdb and qemu all write this form.

namespace aotscope {

// Reads the headers and the notes only. Throws if the file is no core of an x64 or arm64 process.
Process open_core(const Input& input, Diagnostics& diagnostics);

}  // namespace aotscope
