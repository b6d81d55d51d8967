#include "image/live_query.h"

#include <gtest/gtest.h>

#include "support/gc.h"

namespace aotscope::test {
namespace {

using Base = Location::Base;

// A safepoint at 10 with every tracked slot; a range from 20 to 40 in which rbx dies at 30.
GcMap sample() {
  GcMap map;
  map.code_length = 50;
  map.header.scratch_registers = 1 << 0;
  map.header.outgoing_area = 0x20;
  map.slots = {{{.value = 0}},
               {{.value = 3}},
               {{Base::sp, 0x18}},
               {{Base::sp, 0x20}},
               {.location = {Base::fp, -8}, .tracked = false}};
  map.size_live_sets(4);
  const auto set = [&](uint64_t bits) { return map.add_live_set(&bits); };
  map.safepoints = {{10, set(0b1111)}};
  map.changes = {{20, set(0b0011)}, {30, set(0b0001)}};
  map.ranges = {{{20, 40}, 0, 2}};
  return map;
}

std::string slots(const GcMap& map, const LiveQuery& query) {
  return reported(map, Arch::x64, query);
}

TEST(LiveQuery, OnlyTheActiveFrameHasScratchSlots) {
  EXPECT_EQ(slots(sample(), {.offset = 10, .active = true}), "rax rbx sp+0x18 sp+0x20 fp-0x8");
  EXPECT_EQ(slots(sample(), {.offset = 10}), "rbx sp+0x20 fp-0x8");
}

TEST(LiveQuery, UntrackedSlotsCanBeLeftOut) {
  EXPECT_EQ(slots(sample(), {.offset = 10, .untracked = false}), "rbx sp+0x20");
}

TEST(LiveQuery, ARangeExcludesItsEnd) {
  for (const uint32_t offset : {0U, 9U, 11U, 19U, 40U, UINT32_MAX}) {
    EXPECT_EQ(answer(sample(), {.offset = offset, .active = true}), LiveAnswer::undescribed);
    EXPECT_EQ(slots(sample(), {.offset = offset, .active = true}), "fp-0x8");
  }
  EXPECT_EQ(slots(sample(), {.offset = 29, .active = true}), "rax rbx fp-0x8");
  EXPECT_EQ(slots(sample(), {.offset = 39, .active = true}), "rax fp-0x8");
}

TEST(LiveQuery, InOlderFormatsACallerIsInsideItsCall) {
  GcMap map = sample();
  EXPECT_EQ(slots(map, {.offset = 30}), "fp-0x8");
  map.header.return_address_bias = 1;
  EXPECT_EQ(slots(map, {.offset = 30}), "rbx fp-0x8");
  EXPECT_EQ(slots(map, {.offset = 30, .aborted = true}), "fp-0x8");
  EXPECT_EQ(answer(map, {.offset = 40}), LiveAnswer::interruptible);
  EXPECT_EQ(answer(map, {.offset = 10}), LiveAnswer::safepoint);
}

TEST(LiveQuery, AnAbortedFrameReportsOnlyInsideARange) {
  EXPECT_EQ(answer(sample(), {.offset = 10, .aborted = true}), LiveAnswer::silent);
  EXPECT_EQ(slots(sample(), {.offset = 10, .aborted = true}), "");
  EXPECT_EQ(slots(sample(), {.offset = 20, .aborted = true}), "rbx fp-0x8");
}

TEST(LiveQuery, TheParentOfAFuncletNeverRepeatsUntrackedSlots) {
  GcMap map = sample();
  EXPECT_EQ(slots(map, {.offset = 10, .parent_of_funclet = true}), "");
  map.header.parent_of_funclet_reports = true;
  EXPECT_EQ(slots(map, {.offset = 10, .parent_of_funclet = true}), "rbx sp+0x20");
}

TEST(LiveQuery, StackMapsOfCatchBlocksAreSkipped) {
  using enum StackMap::Kind;
  GcMap map = sample();
  map.safepoints = {{5, 0}, {10, 0}, {10, 1}, {10, 2}};
  map.stack_maps = {{catch_entry}, {catch_entry}, {normal}, {osr}};
  EXPECT_EQ(answer(map, {.offset = 5}), LiveAnswer::undescribed);
  EXPECT_EQ(slots(map, {.offset = 10, .active = true}), "rax rbx fp-0x8");
}

TEST(LiveQuery, AnEmptyMapReportsNothing) {
  EXPECT_EQ(slots({}, {.offset = 0, .active = true}), "");
}

}  // namespace
}  // namespace aotscope::test
