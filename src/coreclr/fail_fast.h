#pragma once

#include <string>

#include "coreclr/instance.h"
#include "image/code_source.h"

namespace aotscope::coreclr {

// "fail fast" and the message, if the thread that crashed is in Environment.FailFast. Empty if it
// is not, and in .NET 8, where that method has no managed frame.
std::string fail_fast_message(const Instance& clr, const CodeSource& code_source);

}  // namespace aotscope::coreclr
