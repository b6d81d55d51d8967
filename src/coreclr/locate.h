#pragma once

#include <optional>

#include "coreclr/instance.h"

// The runtime is libcoreclr.so, coreclr.dll or a part of a single-file program. Besides the
// contract descriptor it exports g_dacTable, an array of addresses that it fills in as it starts:
// first those of its variables, and last those of its classes' vtables. Even the smallest dump
// holds that table, but nothing that says which version made it.

namespace aotscope::coreclr {

// Nothing if the process has no CoreCLR. Throws if it has one that cannot be read.
std::optional<Instance> locate(const Process& process, const Modules& modules,
                               Environment environment);

}  // namespace aotscope::coreclr
