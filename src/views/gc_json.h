#pragma once

#include <span>

#include "image/live_query.h"

// Both write fields that follow a method's: a comma first, and no braces.

namespace aotscope {

void write_gc_map_json(const GcMap& map, const Cpu& cpu, Text& out);

// `live` holds the slots that a frame at `offset` reports.
void write_live_slots_json(const GcMap& map, const Cpu& cpu, uint32_t offset, LiveAnswer answer,
                           std::span<const uint32_t> live, Text& out);

}  // namespace aotscope
