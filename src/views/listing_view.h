#pragma once

#include "base/diagnostics.h"
#include "base/output.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// The `disasm` command's output.
void print_listings(const Selection& selection, const ViewOptions& options, bool with_bytes,
                    Diagnostics& diagnostics, Output& output);

}  // namespace aotscope
