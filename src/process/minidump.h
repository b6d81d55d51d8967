#pragma once

#include "base/diagnostics.h"
#include "base/input.h"
#include "process/process.h"

// A minidump is a directory of streams: the system, the threads with a CONTEXT each, the modules,
// the exception, and ranges of memory. A small dump lists each range with its place in the file; a
// full one lists sizes only, and stores the ranges one after another.
//
// LLVM 19's reader lacks that second list, and rejects a whole dump for one cut-off stream. Its
// declarations of the structures are used here.

namespace aotscope {

bool is_minidump(Bytes file);
// Throws if the process is neither x64 nor arm64.
Process open_minidump(const Input& input, Diagnostics& diagnostics);

}  // namespace aotscope
