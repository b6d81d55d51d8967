#pragma once

#include "base/diagnostics.h"
#include "tasks/verify/verify.h"
#include "views/palette.h"

namespace aotscope {

// One line, as text or JSON.
void write_fault(const Image& image, const Fault& fault, const ViewOptions& options,
                 Diagnostics& diagnostics, Text& out);

}  // namespace aotscope
