#pragma once

#include "base/line_reader.h"
#include "base/output.h"
#include "tasks/trace.h"
#include "views/palette.h"

namespace aotscope {

// Copies a log, and adds what is known of each frame after it, in brackets. As JSON, prints a
// record for each such frame instead. Writes all it has before it waits for more input.
void print_trace(LineReader& log, Tracer& tracer, const ViewOptions& options, Output& output);

}  // namespace aotscope
