#pragma once

#include <functional>
#include <memory>

#include "image/resolver.h"
#include "image/runtime.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope::coreclr {

// Null if the process has no CoreCLR, or one that cannot be read, which is a warning. The first
// three arguments must outlive the result. `refuse_file` is told the address of each assembly whose
// file proves to be of another build.
std::unique_ptr<Runtime> open_runtime(const Process& process, const Modules& modules,
                                      Environment environment,
                                      std::function<void(ProcessAddress)> refuse_file = {});

}  // namespace aotscope::coreclr
