#pragma once

#include "clr/gcinfo/gc_info.h"

namespace aotscope::clr {

// Fills in an empty map.
void decode_x86_gc_info(Bytes info, const GcInfoFormat& format, GcMap& out);

}  // namespace aotscope::clr
