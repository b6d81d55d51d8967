#pragma once

#include "base/diagnostics.h"
#include "base/output.h"
#include "image/live_query.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// The `gcinfo` command's output.
void print_gc_maps(const Selection& selection, const ViewOptions& options, Diagnostics& diagnostics,
                   Output& output);

// What a frame at `address` reports. Each chosen method holds that address or ends at it, and gives
// the query its offset.
void print_live_slots(const Selection& selection, Rva address, LiveQuery query,
                      const ViewOptions& options, Diagnostics& diagnostics, Output& output);

}  // namespace aotscope
