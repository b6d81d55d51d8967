#pragma once

#include <cstdint>
#include <vector>

#include "base/cursor.h"
#include "clr/gcinfo/x86_header.h"
#include "image/gc_map.h"

namespace aotscope::clr {

// A slot, and the offsets at which it holds a reference.
struct X86Lifetime {
  GcSlot slot;
  OffsetRange range;
};

// A register or a pushed argument that is live at one of a map's safepoints.
struct X86CallSlot {
  GcSlot slot;
  uint32_t safepoint = 0;
};

struct X86Liveness {
  std::vector<X86Lifetime> lifetimes;
  std::vector<X86CallSlot> call_slots;
};

// Reads the last table, of registers and pushed arguments. Adds to `liveness`, and to the map's
// safepoints and pushed bytes.
void read_x86_pointer_table(Cursor cursor, const X86Header& header, bool funclets,
                            X86Liveness& liveness, GcMap& map);

}  // namespace aotscope::clr
