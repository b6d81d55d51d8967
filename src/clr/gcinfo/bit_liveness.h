#pragma once

#include "clr/gcinfo/bit_header.h"

namespace aotscope::clr {

// Fills in the slots, safepoints, ranges and live sets of a map that has its header.
void decode_bit_liveness(BitTables tables, GcMap& out);

}  // namespace aotscope::clr
