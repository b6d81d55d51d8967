#pragma once

#include "tasks/listing_values.h"

namespace aotscope {

// The table of an indirect jump, with at most `most_cases` cases. It has none if it is unreadable.
JumpTable read_jump_table(const Image& image, const Listing& listing,
                          const ValueTracker::TableJump& jump, size_t most_cases);

}  // namespace aotscope
