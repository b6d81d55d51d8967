#pragma once

#include <vector>

#include "coreclr/instance.h"
#include "image/runtime.h"

// The ThreadStore lists a Thread for each thread that has run managed code or is about to. Each has
// a list of transition records, which the runtime calls frames, from the innermost one outwards.

namespace aotscope::coreclr {

// Those that the process has too. A broken list is reported, and ends there.
std::vector<ManagedThread> read_threads(const Instance& clr);

// Whether the list leads to a thread that the process has. Throws if it is broken before that.
bool lists_a_known_thread(const Instance& clr);

}  // namespace aotscope::coreclr
