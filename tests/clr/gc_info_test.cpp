#include "clr/gcinfo/gc_info.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/row.h"
#include "clr/gcinfo/bit_encoding.h"
#include "gc_info_encoder.h"
#include "support/gc.h"
#include "views/row_view.h"

namespace aotscope::test {
namespace {

using Base = Location::Base;

class Generator {
 public:
  Generator(clr::GcInfoFormat format, unsigned seed)
      : random_(seed),
        cpu_(cpu_of(format.arch)),
        alignment_(1U << clr::bit_encoding(format.arch).code_shift) {
    method_.format = format;
  }

  GcMethod make() {
    method_.code_length = (20 + below(200)) * alignment_;
    method_.slim = below(4) == 0;
    method_.pooled_sets = coin();
    method_.runs = static_cast<GcMethod::Runs>(below(3));
    make_header();
    add_registers();
    add_stack_slots(below(5) == 0 ? 60 + below(80) : below(4), true);
    tracked_ = static_cast<uint32_t>(method_.slots.size());
    add_stack_slots(below(4), false);
    for (uint32_t i = below(12); i > 0; --i) {
      method_.safepoints[(1 + below(method_.code_length / alignment_ - 1)) * alignment_] =
          next_set();
    }
    if (!method_.slim) add_ranges();
    return method_;
  }

 private:
  uint32_t below(uint32_t limit) { return random_() % limit; }
  bool coin() { return below(2) == 0; }
  int32_t stack_offset() { return (static_cast<int32_t>(below(4000)) - 2000) * cpu_.pointer_size; }

  void make_header() {
    const auto [arch, os, version, funclets] = method_.format;
    GcHeader& header = method_.header;
    if (coin()) header.frame_register = method_.slim ? cpu_.frame_pointer : 4 + below(8);
    method_.return_kind = below(3);
    if (version == 2 || version == 3) {
      header.return_kind = std::array{"scalar", "object", "byref"}[method_.return_kind];
    }
    if (method_.slim) return;

    const Base frame = header.frame_register ? Base::fp : Base::sp;
    header.varargs = coin();
    (arch == Arch::x64 ? header.reports_only_leaf : header.has_tail_calls) = coin();
    header.outgoing_area = below(40) * cpu_.pointer_size;
    if (version < 4 && coin()) header.security_object = {Base::caller_sp, stack_offset()};
    if (version < 4 && coin())
      header.psp_sym = {arch == Arch::x64 ? Base::sp : Base::caller_sp, stack_offset()};
    if (version > 1 && coin()) header.reverse_pinvoke_frame = {frame, stack_offset()};
    if (coin()) header.gs_cookie = {Base::caller_sp, stack_offset()};
    method_.generics_context_kind = below(4);
    if (method_.generics_context_kind > 0) {
      header.generics_context = {version < 4 ? Base::caller_sp : frame, stack_offset()};
      header.generics_context_kind =
          std::array{"method_table", "method_desc", "this"}[method_.generics_context_kind - 1];
    }
    if (header.gs_cookie || header.security_object || header.generics_context) {
      header.prolog_size = (1 + below(9)) * alignment_;
    }
    if (header.gs_cookie) {
      header.epilog_size = below(10) * alignment_;
      header.gs_cookie_range = {*header.prolog_size, method_.code_length - *header.epilog_size};
    }
    header.edit_and_continue = coin();
    if (header.edit_and_continue) header.edit_and_continue_area = below(500);
    if (header.edit_and_continue && arch == Arch::arm64)
      header.edit_and_continue_frame = below(500);
  }

  GcSlot flagged(Location location) {
    const uint32_t flags = 1 + below(3);
    return {.location = location, .interior = (flags & 1) != 0, .pinned = (flags & 2) != 0};
  }

  void add_registers() {
    for (uint32_t i = below(3); i > 0; --i)
      method_.slots.push_back(flagged({.value = static_cast<int32_t>(below(13))}));
    for (uint32_t number = below(24); number < cpu_.registers.size(); number += 1 + below(9)) {
      method_.slots.push_back({.location = {.value = static_cast<int32_t>(number)}});
    }
  }

  void add_stack_slots(uint32_t count, bool tracked) {
    const uint32_t with_flags = below(count + 1);
    int32_t offset = stack_offset();
    for (uint32_t i = 0; i < count; ++i) {
      const auto base = static_cast<Base>(1 + below(3));
      offset += static_cast<int32_t>(1 + below(30)) * cpu_.pointer_size;
      GcSlot slot = i < with_flags ? flagged({base, stack_offset()}) : GcSlot{{base, offset}};
      slot.tracked = tracked;
      method_.slots.push_back(slot);
    }
  }

  // Flips a stretch of slots, so that there are long runs, or none, so that sets repeat.
  SlotSet next_set() {
    if (tracked_ == 0 || below(4) == 0) return live_;
    const uint32_t start = below(tracked_);
    const uint32_t end = start + 1 + below(tracked_ - start);
    for (uint32_t slot = start; slot < end; ++slot) {
      if (live_.erase(slot) == 0) live_.insert(slot);
    }
    return live_;
  }

  void add_ranges() {
    const uint32_t step = method_.format.version >= 4 ? alignment_ : 1;
    const uint32_t calm = coin() ? 6 : 150;
    for (uint32_t start = below(30) * alignment_; start < method_.code_length;) {
      const uint32_t end = std::min(method_.code_length, start + (1 + below(100)) * alignment_);
      method_.ranges.push_back({start, end});
      for (uint32_t offset = start; offset < end; offset += step) {
        method_.interruptible[offset] = below(calm) == 0 ? next_set() : live_;
      }
      start = end + below(4) * alignment_;
    }
  }

  std::mt19937 random_;
  const Cpu& cpu_;
  uint32_t alignment_;
  GcMethod method_;
  uint32_t tracked_ = 0;
  SlotSet live_;
};

SlotSet set_at(const GcMap& map, const LivePoint& point) {
  SlotSet set;
  for_each_slot(map.live_set(point.live), [&](uint32_t slot) { set.insert(slot); });
  return set;
}

std::string header_json(const GcHeader& header, Arch arch) {
  Row row;
  describe_gc_header(header, cpu_of(arch), row);
  Text text;
  write_json_fields(row, text);
  return text.str();
}

// An offset and its set, at the start of each range and wherever the set differs from the last.
std::map<uint32_t, SlotSet> changes_of(const GcMethod& method) {
  std::map<uint32_t, SlotSet> changes;
  for (const auto& [offset, live] : method.interruptible) {
    if (std::ranges::count(method.ranges, offset, &OffsetRange::start) > 0 ||
        live != changes.rbegin()->second) {
      changes[offset] = live;
    }
  }
  return changes;
}

void expect_round_trip(const GcMethod& method, GcMap& map) {
  const std::vector<uint8_t> bytes = encode(method);
  const Bytes info(bytes, "GC info");
  EXPECT_EQ(clr::gc_code_length(info, method.format), method.code_length);
  clr::decode_gc_info(info, method.format, map);
  expect_well_formed(map);
  EXPECT_EQ(map.code_length, method.code_length);
  EXPECT_EQ(header_json(map.header, method.format.arch),
            header_json(method.header, method.format.arch));
  EXPECT_TRUE(map.slots == method.slots);

  std::map<uint32_t, SlotSet> safepoints;
  for (const LivePoint& point : map.safepoints) safepoints[point.offset] = set_at(map, point);
  EXPECT_EQ(safepoints, method.safepoints);
  EXPECT_TRUE(std::ranges::equal(map.ranges, method.ranges, {}, &InterruptibleRange::range));
  std::map<uint32_t, SlotSet> changes;
  for (const LivePoint& point : map.changes) changes[point.offset] = set_at(map, point);
  EXPECT_EQ(changes, changes_of(method));

  const auto table = LiveTable::of(map);
  for (const auto& [offset, live] : method.interruptible) {
    SlotSet reported;
    table->query({.offset = offset, .active = true, .aborted = true, .untracked = false},
                 [&](uint32_t slot) { reported.insert(slot); });
    ASSERT_EQ(reported, live) << offset;
  }
}

class BitGcInfo : public testing::TestWithParam<std::tuple<Arch, int>> {
 protected:
  static GcMethod random_method(unsigned seed) {
    const auto [arch, version] = GetParam();
    return Generator({.arch = arch, .version = static_cast<uint8_t>(version)}, seed * 8 + version)
        .make();
  }
};

TEST_P(BitGcInfo, RoundTrips) {
  GcMap map;
  for (unsigned seed = 0; seed < 25 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    expect_round_trip(random_method(seed), map);
  }
}

TEST_P(BitGcInfo, SurvivesDamage) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const GcMethod method = random_method(seed);
    expect_damage_is_contained(encode(method), method.format);
  }
}

INSTANTIATE_TEST_SUITE_P(EachCpuAndVersion, BitGcInfo,
                         testing::Combine(testing::Values(Arch::x64, Arch::arm64, Arch::arm),
                                          testing::Range(1, 6)),
                         [](const auto& test) {
                           return format("{}_v{}", cpu_of(std::get<0>(test.param)).name,
                                         std::get<1>(test.param));
                         });

TEST(GcInfo, FullyInterruptibleMethodWithNoSlots) {
  GcMethod method{.code_length = 300, .ranges = {{4, 200}, {210, 290}}};
  const GcMap map = decode(encode(method), method.format);
  ASSERT_EQ(map.ranges.size(), 2);
  ASSERT_EQ(map.changes_in(map.ranges[1]).size(), 1);
  EXPECT_EQ(map.changes_in(map.ranges[1])[0].offset, 210);
  EXPECT_EQ(answer(map, {.offset = 289, .active = true}), LiveAnswer::interruptible);
  EXPECT_EQ(answer(map, {.offset = 200, .active = true}), LiveAnswer::undescribed);
}

TEST(GcInfo, HeaderWithBothPrologAndEpilogSizes) {
  GcMethod method{.format = {.arch = Arch::arm64}, .code_length = 400};
  method.generics_context_kind = 2;
  method.header = {.frame_register = 29,
                   .prolog_size = 24,
                   .epilog_size = 8,
                   .outgoing_area = 16,
                   .gs_cookie = {{Base::caller_sp, -24}},
                   .generics_context = {{Base::fp, 16}}};
  EXPECT_EQ(header_json(decode(encode(method), method.format).header, Arch::arm64),
            R"("frame_register":"fp","outgoing_area":16,"prolog_size":24,"epilog_size":8,)"
            R"("generics_context":"fp+0x10","generics_context_kind":"method_desc",)"
            R"("gs_cookie":"caller_sp-0x18","gs_cookie_start":24,"gs_cookie_end":392)");
}

TEST(GcInfo, StructReturnedInTwoRegisters) {
  const GcMethod method{.format = {.version = 2}, .code_length = 9, .return_kind = 0b1001};
  EXPECT_EQ(decode(encode(method), method.format).header.return_kind, "object, byref");
}

TEST(GcInfo, ScratchRegistersDependOnTheSystem) {
  GcMethod method{.code_length = 20,
                  .slots = {{{.value = 0}}, {{.value = 3}}, {{.value = 6}}},
                  .safepoints = {{10, {0, 1, 2}}}};
  EXPECT_EQ(reported(decode(encode(method), {.os = Os::linux_os}), Arch::x64, {.offset = 10}),
            "rbx");
  EXPECT_EQ(reported(decode(encode(method), {.os = Os::windows}), Arch::x64, {.offset = 10}),
            "rbx rsi");
}

TEST(GcInfo, PooledSetsMayNotOverlap) {
  const GcMethod method{.code_length = 20,
                        .slots = {{{.value = 0}}, {{.value = 3}}},
                        .safepoints = {{5, {0}}, {10, {1}}},
                        .pooled_sets = true};
  // The pointers, 0 and 3, end in the byte before the pool's one. A flip can make the second 1
  // or 2.
  std::string errors;
  for (unsigned bit = 0; bit < 16; ++bit) {
    std::vector<uint8_t> bytes = encode(method);
    bytes[bytes.size() - 3 + bit / 8] ^= 1U << bit % 8;
    errors += decode_error(bytes, method.format);
  }
  EXPECT_TRUE(contains(errors, "overlap"));
}

TEST(GcInfo, DamageIsNamed) {
  const auto cause = [](const GcMethod& method) {
    return decode_error(encode(method), method.format);
  };
  EXPECT_TRUE(contains(cause({.code_length = 0}), "code length"));
  EXPECT_TRUE(contains(cause({.code_length = 20, .ranges = {{4, 21}}}), "range ends outside"));
  EXPECT_TRUE(contains(cause({.code_length = 20, .safepoints = {{30, {}}}}), "outside the method"));
  EXPECT_TRUE(
      contains(cause({.code_length = 20, .slots = {{{.value = 32}}}}), "register does not exist"));
  EXPECT_TRUE(contains(decode_error(std::vector<uint8_t>(64, 0xff), {}), "does not end"));
}

}  // namespace
}  // namespace aotscope::test
