#pragma once

#include "art/stack_maps.h"

// In OAT 064 the older Quick compiler still takes the methods that the newer one cannot, such as
// those that catch exceptions. It keeps each dex register in one place throughout: a saved machine
// register or its home in the frame. So its tables are a map from return addresses and handlers to
// dex pcs, a bitmap of the dex registers that hold references at each, and the promoted registers.

namespace aotscope::art {

void decode_quick_tables(const CompiledMethod& method, StackMaps& out);

}  // namespace aotscope::art
