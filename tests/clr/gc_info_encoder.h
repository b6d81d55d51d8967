#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "clr/gcinfo/gc_info.h"
#include "image/gc_map.h"

namespace aotscope::test {

using SlotSet = std::set<uint32_t>;

// A method for x64, arm64 or arm, with its liveness spelled out at every offset.
struct GcMethod {
  enum class Runs { none, sparse, dense };

  clr::GcInfoFormat format;
  uint32_t code_length = 0;
  bool slim = false;
  uint8_t return_kind = 0;
  uint8_t generics_context_kind = 0;  // 1 to 3, if the header has one
  GcHeader header;
  // Registers, tracked stack slots, untracked ones; in each, the plain slots last and ascending.
  std::vector<GcSlot> slots;
  std::map<uint32_t, SlotSet> safepoints;
  std::vector<OffsetRange> ranges;
  std::map<uint32_t, SlotSet> interruptible;  // each offset of each range that the format can name

  bool pooled_sets = false;
  Runs runs = Runs::none;
};

std::vector<uint8_t> encode(const GcMethod& method);

}  // namespace aotscope::test
