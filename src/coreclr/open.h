#pragma once

#include <memory>

#include "image/resolver.h"
#include "image/runtime.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope::coreclr {

// Null if the process has no CoreCLR, or one that cannot be read, which is a warning. All three
// arguments must outlive the result.
std::unique_ptr<Runtime> open_runtime(const Process& process, const Modules& modules,
                                      Environment environment);

}  // namespace aotscope::coreclr
