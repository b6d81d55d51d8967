#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "clr/gcinfo/gc_info.h"
#include "image/live_query.h"
#include "support/run.h"

namespace aotscope::test {

GcMap decode(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format);
// The message of the Error that decoding throws, or an empty string.
std::string decode_error(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format);

// The slots that a frame reports, with spaces between.
std::string reported(const GcMap& map, Arch arch, const LiveQuery& query);
LiveAnswer answer(const GcMap& map, const LiveQuery& query);

// Checks all that users of a GcMap take on trust.
void expect_well_formed(const GcMap& map);
// Cut short, the GC info must be refused. With bits flipped, it must be refused or well formed.
void expect_damage_is_contained(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format);

}  // namespace aotscope::test
