#include "support/gc.h"

#include <algorithm>
#include <random>

#include "base/error.h"

namespace aotscope::test {

GcMap decode(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format) {
  GcMap map;
  clr::decode_gc_info(Bytes(info, "GC info"), format, map);
  return map;
}

std::string decode_error(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format) {
  try {
    expect_well_formed(decode(info, format));
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::damaged);
    return error.what();
  }
}

std::string reported(const GcMap& map, Arch arch, const LiveQuery& query) {
  Text text;
  const auto table = LiveTable::of(map);
  table->query(query, [&](uint32_t slot) {
    spell_slot(table->slots()[slot], cpu_of(arch), text << (text.empty() ? "" : " "));
  });
  return text.str();
}

LiveAnswer answer(const GcMap& map, const LiveQuery& query) {
  return LiveTable::of(map)->query(query, [](uint32_t) {});
}

void expect_well_formed(const GcMap& map) {
  for (const auto* points : {&map.safepoints, &map.changes, &map.unlisted_calls}) {
    ASSERT_TRUE(std::ranges::is_sorted(*points, {}, &LivePoint::offset));
    for (const LivePoint& point : *points) {
      ASSERT_LE(point.offset, map.code_length);
      ASSERT_LE((size_t{point.live} + 1) * map.words_per_set, map.live_words.size());
      for_each_slot(map.live_set(point.live), [&](uint32_t slot) {
        ASSERT_TRUE(slot < map.slots.size() && map.slots[slot].tracked);
      });
    }
  }
  const auto table = LiveTable::of(map);
  for (const auto& [range, first, count] : map.ranges) {
    ASSERT_TRUE(count > 0 && first + count <= map.changes.size());
    ASSERT_EQ(map.changes[first].offset, range.start);
    ASSERT_LT(map.changes[first + count - 1].offset, range.end);
    ASSERT_LE(range.end, map.code_length);
    ASSERT_EQ(table->query({.offset = range.end - 1, .aborted = true}, [](uint32_t) {}),
              LiveAnswer::interruptible);
  }
}

void expect_damage_is_contained(const std::vector<uint8_t>& info, const clr::GcInfoFormat& format) {
  std::mt19937 random(info.size());
  for (int round = 0; round < 40; ++round) {
    // The last byte may hold only padding.
    const size_t size = random() % (info.size() - 1);
    EXPECT_NE(decode_error({info.data(), info.data() + size}, format), "") << size;

    std::vector<uint8_t> damaged = info;
    for (int flips = round % 3; flips >= 0; --flips)
      damaged[random() % info.size()] ^= 1U << random() % 8;
    decode_error(damaged, format);
  }
}

}  // namespace aotscope::test
