#pragma once

#include <cstdint>

#include "base/bit_cursor.h"
#include "clr/gcinfo/bit_encoding.h"
#include "clr/gcinfo/gc_info.h"

namespace aotscope::clr {

// What the header says about the tables that follow it.
struct BitTables {
  BitCursor bits;  // at the first of them
  const BitEncoding& encoding;
  const Cpu& cpu;
  unsigned offset_shift = 0;
  uint32_t safepoint_count = 0;
  uint32_t range_count = 0;
};

uint32_t read_bit_code_length(Bytes info, const GcInfoFormat& format);

// Fills in the map's header and code length.
BitTables read_bit_header(Bytes info, const GcInfoFormat& format, GcMap& out);

}  // namespace aotscope::clr
