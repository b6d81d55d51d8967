#pragma once

#include <memory>

#include "image/resolver.h"
#include "image/runtime.h"
#include "process/modules.h"
#include "process/process.h"

// A NativeAOT program's code and types are all in its image, so a process adds only the threads and
// the objects. An exported header leads to the list of threads: DotNetRuntimeDebugHeader, with
// tables of named offsets and variables, and from .NET 11 DotNetRuntimeContractDescriptor, with the
// same in JSON.

namespace aotscope::nativeaot {

// Null if the process has no NativeAOT module. All arguments must outlive the result.
std::unique_ptr<Runtime> open_runtime(const Process& process, const Modules& modules,
                                      Environment environment);

}  // namespace aotscope::nativeaot
