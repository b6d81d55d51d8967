#include <algorithm>
#include <thread>

#include <gtest/gtest.h>

#include "image/live_index.h"
#include "support/gc.h"
#include "support/open.h"
#include "support/r2r_sample.h"
#include "views/gc_json.h"
#include "views/gc_text.h"

namespace aotscope::test {
namespace {

Json only_record(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"gcinfo", "--json"});
  const Outcome outcome = aotscope(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.records().size(), 1);
  return outcome.records().at(0);
}

std::vector<std::string> live_locations(const Json& method, const Json& point) {
  std::vector<std::string> locations;
  for (const Json& index : point["live"].items()) {
    locations.push_back(method["slots"].items().at(index.number())["location"].text());
  }
  return locations;
}

std::string address_in(const Json& method, int64_t offset) {
  return format("{:#x}", method["address"].hex() + offset);
}

// What is expected follows from tests/samples/r2r/Shop.cs and the calling conventions.
class GcInfoOfSample : public testing::TestWithParam<std::pair<std::string, std::string>> {
 protected:
  static std::string path() { return shop_sample(GetParam().first); }
  static std::string first_argument() { return GetParam().second; }
};

TEST_P(GcInfoOfSample, EveryMethodIsWellFormed) {
  const OpenImage image(path());
  GcMap map;
  for (const Method& method : image->methods()) {
    ASSERT_TRUE(image->gc_map(method, map));
    EXPECT_EQ(map.code_length, method.code_length());
    expect_well_formed(map);
  }
  EXPECT_EQ(aotscope({"gcinfo", path(), "--json"}).records().size(), image->methods().size());
}

TEST_P(GcInfoOfSample, FixedPinsAndStackallocGuards) {
  const Json method = only_record({path(), "Stock.Checksum"});
  EXPECT_TRUE(std::ranges::any_of(method["slots"].items(),
                                  [](const Json& slot) { return slot["pinned"].flag(); }));
  EXPECT_TRUE(method["header"].has("gs_cookie"));
  EXPECT_TRUE(method["header"].has("frame_register"));
}

TEST_P(GcInfoOfSample, ALoopWithoutCallsIsInterruptible) {
  const Json method = only_record({path(), "Cart.CountFree"});
  const Json start = method["ranges"].items().at(0)["changes"].items().at(0);
  EXPECT_EQ(live_locations(method, start), std::vector{first_argument()});

  const std::string at = address_in(method, start["offset"].number() + 1);
  const Json active = only_record({path(), "--at", at});
  EXPECT_EQ(active["answer"].text(), "interruptible");
  EXPECT_EQ(live_locations(active, active), std::vector{first_argument()});
  // Arguments arrive in scratch registers.
  const Json caller = only_record({path(), "--at", at, "--caller"});
  EXPECT_EQ(caller["answer"].text(), "interruptible");
  EXPECT_EQ(caller["live"].dump(), "[]");
}

TEST_P(GcInfoOfSample, ArgumentsThatAreUsedLaterSurviveACall) {
  const Json method = only_record({path(), "Cart.Total(IPriced"});
  const std::string at = address_in(method, method["safepoints"].items().at(0)["offset"].number());
  const Json caller = only_record({path(), "--at", at, "--caller"});
  EXPECT_EQ(caller["answer"].text(), "safepoint");
  EXPECT_EQ(caller["live"].items().size(), 2);  // `first` and `second`
  EXPECT_EQ(only_record({path(), "--at", at, "--aborted"})["live"].dump(), "[]");
}

INSTANTIATE_TEST_SUITE_P(EachBuild, GcInfoOfSample,
                         testing::ValuesIn(std::vector<std::pair<std::string, std::string>>{
                             {"net8-linux-x64", "rdi"},
                             {"net10-linux-x64", "rdi"},
                             {"net11-linux-x64", "rdi"},
                             {"net10-windows-x64", "rcx"},
                             {"net8-linux-arm64", "x0"},
                             {"net10-linux-arm64", "x0"},
                             {"net10-linux-arm", "r0"},
                             {"net8-windows-x86", "ecx"},
                             {"net10-windows-x86", "ecx"}}),
                         [](const auto& test) {
                           std::string name = test.param.first;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(GcInfoCommand, ReturnKindsOfOlderFormats) {
  for (const char* build : {"net8-linux-x64", "net10-windows-x86"}) {
    EXPECT_EQ(only_record({shop_sample(build), "Cart.Greet"})["header"]["return_kind"].text(),
              "object");
    EXPECT_EQ(only_record({shop_sample(build), "Cart.CountFree"})["header"]["return_kind"].text(),
              "scalar");
  }
  EXPECT_FALSE(only_record({shop_sample(), "Cart.Greet"})["header"].has("return_kind"));
}

TEST(GcInfoCommand, FlagsOfTheQuery) {
  const std::string path = shop_sample();
  const Json pay = only_record({path, "Cart.Pay"});
  const std::string in_pay = address_in(pay, pay["ranges"].items().at(0)["start"].number());
  EXPECT_EQ(only_record({path, "--at", in_pay, "--aborted"})["answer"].text(), "interruptible");
  EXPECT_EQ(only_record({path, "--at", "@" + in_pay, "--parent-of-funclet"})["answer"].text(),
            "silent");

  const Json checksum = only_record({path, "Stock.Checksum"});
  const std::string start = address_in(checksum, 0);
  EXPECT_TRUE(contains(aotscope({"gcinfo", path, "--at", start}).out, ":pinned  untracked"));
  EXPECT_TRUE(
      contains(aotscope({"gcinfo", path, "--at", start, "--no-untracked"}).out, "no references"));
  // A return address at a method's end belongs to that method.
  const std::string end = address_in(checksum, checksum["size"].number());
  EXPECT_EQ(only_record({path, "--at", end, "--caller"})["offset"].number(),
            checksum["size"].number());
}

TEST(GcInfoCommand, WrongRequests) {
  const std::string path = shop_sample();
  EXPECT_EQ(aotscope({"gcinfo", path, "--at", "0x10"}).status, 1);
  EXPECT_EQ(aotscope({"gcinfo", path, "NoSuchMethod"}).status, 1);
  EXPECT_EQ(aotscope({"gcinfo", path, "--at", "there"}).status, 2);
  EXPECT_EQ(aotscope({"gcinfo", path, "Cart.Pay", "--at", "0x10"}).status, 2);
  const Outcome outcome = aotscope({"gcinfo", path, "--caller"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.err, "need --at"));
}

TEST(GcInfoCommand, OneDamagedMethodDoesNotStopTheOthers) {
  const OpenImage whole(shop_sample());
  EditableImage image;
  size_t function = image.section(r2r::SectionId::runtime_functions);
  while (image.u32(function) != whole.method("Cart.Pay").address.value) function += 12;
  const size_t unwind = image.position_of(Rva(image.u32(function + 8)));
  const size_t gc_info = unwind + align_up(4 + 2 * (image.u32(unwind) >> 16 & 0xff), 4) + 4;
  // Past the code length, which listing the methods needs.
  image.bytes.replace(gc_info + 3, 24, 24, '\xff');

  const Outcome outcome = aotscope({"gcinfo", "--json", image.save()});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(contains(outcome.err, "Cart.Pay"));
  EXPECT_EQ(outcome.records().size(), whole->methods().size() - 1);
}

TEST(LiveIndex, ThreadsShareOneTableForEachMethod) {
  const OpenImage image(shop_sample());
  const LiveIndex index(*image);
  const size_t empty_size = index.memory_bytes();
  std::vector<const LiveTable*> seen[2];
  const auto ask_all = [&](std::vector<const LiveTable*>& tables) {
    for (uint32_t i = 0; i < image->methods().size(); ++i) tables.push_back(&index.table(i));
  };
  std::thread other(ask_all, std::ref(seen[0]));
  ask_all(seen[1]);
  other.join();
  EXPECT_EQ(seen[0], seen[1]);
  EXPECT_GT(index.memory_bytes(), empty_size);
  GcMap map;
  for (size_t i = 0; i < seen[0].size(); ++i) {
    image->gc_map(image->methods()[i], map);
    EXPECT_TRUE(std::ranges::equal(seen[0][i]->slots(), map.slots));
  }
}

GcMap map_with_stack_maps() {
  using enum DexRegister::Kind;
  GcMap map;
  map.code_length = 0x40;
  map.header.frame_size = 48;
  map.slots = {{{.value = 19}}, {{Location::Base::sp, 8}}};
  map.size_live_sets(2);
  for (const uint64_t bits : {0b11, 0b10})
    map.safepoints.push_back({0x14, map.add_live_set(&bits)});
  map.stack_maps = {{StackMap::Kind::normal, 3, 0, 1, 0, 3}, {StackMap::Kind::catch_entry, 9}};
  map.inlined_frames = {{17, 2}};
  map.dex_registers = {{in_register, 19}, {dead}, {constant, -1}};
  return map;
}

TEST(GcView, StackMapsAsJson) {
  Text text;
  write_gc_map_json(map_with_stack_maps(), cpu_of(Arch::arm64), text << R"({"size":64)");
  EXPECT_EQ(
      Json::parse((text << '}').view())["safepoints"].dump(),
      R"([{"dex_pc":3,"dex_registers":["x19","dead","#-1"],)"
      R"("inlined":[{"dex_method_index":17,"dex_pc":2}],"kind":"default","live":[0,1],"offset":20},)"
      R"({"dex_pc":9,"inlined":[],"kind":"catch","live":[1],"offset":20}])");
}

TEST(GcView, EachSlotKeepsItsColumn) {
  Text text;
  write_gc_map_text(map_with_stack_maps(), cpu_of(Arch::arm64),
                    {.address = Rva(0x1000), .size = 0x40}, {}, text);
  EXPECT_EQ(text.view(), R"(  header     frame size 48
  tracked    x19 sp+0x8
  safepoints
    1014  +0x14  x19 sp+0x8
      default, dex pc 0x3 > inlined method 17, dex pc 0x2  v0=x19  v2=#-1
    1014  +0x14      sp+0x8
      catch, dex pc 0x9
)");
}

}  // namespace
}  // namespace aotscope::test
