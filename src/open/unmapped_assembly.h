#pragma once

#include <memory>
#include <string_view>

#include "open/loaded_module.h"
#include "process/process.h"

namespace aotscope {

// Opens an assembly that no mapping leads to: one that was loaded from bytes or inflated from a
// bundle, or any in a dump that lists no mapped files. It is the file at `recorded_path`, if that
// is of the same build, and otherwise what the dump holds. Null if there is neither.
std::unique_ptr<LoadedModule> open_unmapped_assembly(const Process& process, ProcessAddress header,
                                                     std::string_view recorded_path,
                                                     Environment environment);

}  // namespace aotscope
