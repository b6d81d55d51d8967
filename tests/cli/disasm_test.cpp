#include <algorithm>
#include <set>

#include "support/hex.h"
#include "support/r2r_sample.h"
#include "support/run.h"

// Names, strings and lines are compared with tests/samples/r2r/Shop.cs.

namespace aotscope::test {
namespace {

std::vector<Json> instructions_of(const std::string& image, const std::string& selector) {
  return aotscope({"disasm", image, selector, "--json"}).records().at(0)["instructions"].items();
}

// The target of each call and jump, or of each instruction.
std::vector<std::string> targets_of(const std::vector<Json>& instructions, bool transfers_only) {
  const std::set<std::string> transfers = {"call", "jmp", "blr", "br", "blx", "bx", "bl"};
  std::vector<std::string> targets;
  for (const Json& instruction : instructions) {
    const std::string text = instruction["text"].text();
    if (instruction.has("target") &&
        (!transfers_only || transfers.contains(text.substr(0, text.find(' '))))) {
      targets.push_back(instruction["target"].text());
    }
  }
  return targets;
}

class DisasmOnEachCpu : public testing::TestWithParam<const char*> {
 protected:
  const std::string image = shop_sample(GetParam());
};

TEST_P(DisasmOnEachCpu, NamesCallsInTheOrderOfTheSource) {
  auto calls = targets_of(instructions_of(image, "Total(IPriced"), true);
  std::erase_if(calls, [](const std::string& name) { return !name.ends_with(')'); });
  EXPECT_EQ(calls, (std::vector<std::string>{
                       "Shop.Item.Describe()", "System.Console.WriteLine(string)",
                       "Shop.IPriced.get_Price()", "Units.Tax.On(int)", "Units.Tax.Twice(int)"}));
}

TEST_P(DisasmOnEachCpu, NamesStringLiterals) {
  const auto targets = targets_of(instructions_of(image, "Cart.Greet"), false);
  EXPECT_NE(std::ranges::find(targets, R"("Hello, \"café\"\n")"), targets.end());
}

TEST_P(DisasmOnEachCpu, FindsTheFiveCasesOfASwitch) {
  std::set<uint64_t> cases;
  std::set<uint64_t> labelled;
  for (const Json& instruction : instructions_of(image, "Cart.Discount")) {
    if (instruction.has("label")) labelled.insert(instruction["address"].hex());
    if (!instruction.has("cases")) continue;
    for (const Json& address : instruction["cases"].items()) cases.insert(address.hex());
  }
  EXPECT_EQ(cases.size(), 5U);
  EXPECT_TRUE(std::ranges::includes(labelled, cases));
}

TEST_P(DisasmOnEachCpu, DecodesEveryByte) {
  const Outcome outcome = aotscope({"disasm", image, "--json", "--bytes"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  for (const Json& method : outcome.records()) {
    size_t digits = 0;
    for (const Json& instruction : method["instructions"].items()) {
      EXPECT_FALSE(instruction.has("undecoded")) << instruction.dump();
      digits += instruction["bytes"].text().size();
    }
    EXPECT_EQ(digits, 2 * static_cast<size_t>(method["size"].number()));
  }
}

TEST_P(DisasmOnEachCpu, MarksRegions) {
  const std::string text = aotscope({"disasm", image, "Cart.Pay"}).out;
  for (const char* mark :
       {"; try #1\n", "; end of try #1\n", "filter #1\n", "catch #1\n",
        "catch #2 (System.InvalidOperationException)\n", " prolog ", " epilog "}) {
    EXPECT_TRUE(contains(text, mark));
  }
}

INSTANTIATE_TEST_SUITE_P(, DisasmOnEachCpu,
                         testing::Values("net10-linux-x64", "net10-windows-x86",
                                         "net10-linux-arm64", "net10-linux-arm", "net8-linux-x64",
                                         "net8-linux-arm64", "net8-windows-x86",
                                         "net11-linux-x64"));

TEST(Disasm, ShowsSourceLinesAndVariables) {
  const std::string text =
      aotscope({"disasm", shop_sample("net10-linux-x64-embedded"), "Cart.Total(int"}).out;
  EXPECT_TRUE(contains(text, "; Shop.cs:31   return checked(items.Sum(i => i.Price) * count);\n"));
  EXPECT_TRUE(contains(text, " this=rdi count=rsi\n"));
}

TEST(Disasm, ShowsALiteralThatFollowsItsMethod) {
  const Outcome outcome = aotscope({"disasm", shop_sample("net10-linux-arm64"), "Cart.Discount"});
  EXPECT_TRUE(contains(outcome.out, "; = 0x3fee666666666666"));  // 0.95
}

TEST(Disasm, OutputIsTheSameForAnyNumberOfThreads) {
  EXPECT_EQ(aotscope({"disasm", shop_sample(), "-j", "1"}).out,
            aotscope({"disasm", shop_sample(), "-j", "4"}).out);
}

TEST(Disasm, ACallShowsItsSafepoint) {
  const Json gc = aotscope({"gcinfo", shop_sample(), "Total(IPriced", "--json"}).records().at(0);
  std::vector<std::pair<uint64_t, size_t>> wanted;
  for (const Json& point : gc["safepoints"].items()) {
    wanted.emplace_back(gc["address"].hex() + point["offset"].number(),
                        point["live"].items().size());
  }
  std::vector<std::pair<uint64_t, size_t>> got;
  for (const Json& line : instructions_of(shop_sample(), "Total(IPriced")) {
    if (!line.has("live")) continue;
    got.emplace_back(line["address"].hex() + line["size"].number(), line["live"].items().size());
  }
  EXPECT_FALSE(wanted.empty());
  EXPECT_EQ(got, wanted);
}

TEST(Disasm, ListsTheColdPartAtItsOwnAddress) {
  const std::string image = fixture("r2r/net10-linux-x64-split/Split.dll");
  const Json method = aotscope({"disasm", image, "Guards.InRange", "--json"}).records().at(0);
  const Json last = method["instructions"].items().back();
  EXPECT_EQ(last["address"].hex() + last["size"].number(),
            method["cold_address"].hex() + method["cold_size"].number());
  EXPECT_TRUE(contains(aotscope({"disasm", image, "Guards.InRange"}).out, "; cold part\nL"));
}

TEST(Disasm, ColourAddsOnlyEscapes) {
  std::string colored = aotscope({"disasm", shop_sample(), "--color", "always"}).out;
  ASSERT_TRUE(contains(colored, "\x1b["));
  for (size_t at = 0; (at = colored.find('\x1b', at)) != std::string::npos;) {
    colored.erase(at, colored.find('m', at) + 1 - at);
  }
  EXPECT_EQ(colored, aotscope({"disasm", shop_sample()}).out);
}

TEST(Disasm, ListsBareCode) {
  const ScratchFolder folder;
  const std::vector<uint8_t> code = from_hex("0b00001a 60c099e5 ffffffff 70");
  const std::string path = folder.add("code.bin", std::string(code.begin(), code.end()));
  const Outcome outcome =
      aotscope({"disasm", "--raw", path, "--arch", "a32", "--base", "0x60cdd7c4"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.out,
                       "  60cdd7c4  bne     0x60cdd7f8\n  60cdd7c8  ldr     r12, [r9, #0x60]\n"
                       "  60cdd7cc  (bad)   ffffffff\n  60cdd7d0  (bad)   70\n"));
  EXPECT_EQ(aotscope({"disasm", "--raw", path}).status, 2);
  EXPECT_EQ(aotscope({"disasm", "--raw", path, "--arch", "x86", "--base", "fffffffe"}).status, 2);
  EXPECT_EQ(aotscope({"disasm", "--raw", path, "--arch", "x86", "--base", "here"}).status, 2);
}

}  // namespace
}  // namespace aotscope::test
