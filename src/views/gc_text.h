#pragma once

#include <span>

#include "image/live_query.h"
#include "image/method.h"
#include "views/palette.h"

// Both write the lines under a method's heading.

namespace aotscope {

void write_gc_map_text(const GcMap& map, const Cpu& cpu, const Method& method,
                       const Palette& palette, Text& out);

// `live` holds the slots that a frame at `offset` reports.
void write_live_slots_text(const GcMap& map, const Cpu& cpu, uint32_t offset, LiveAnswer answer,
                           std::span<const uint32_t> live, const Palette& palette, Text& out);

}  // namespace aotscope
