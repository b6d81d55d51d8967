#include <filesystem>
#include <random>

#include "base/format.h"
#include "base/limits.h"
#include "support/r2r_sample.h"
#include "support/run.h"
#include "support/shop_code.h"

namespace aotscope::test {
namespace {

// An address in the call of Charge, which is the first statement of Pay's try block.
std::string in_pay() { return format("{:#x}", mapped_method("Cart::Pay").address + 0x12); }

std::string pay_reply() {
  return format("Shop.Cart.Pay(string)\n/src/Shop.cs:{}:13\n\n", shop_line("Charge(card);"));
}

constexpr std::string_view unknown_reply = "??\n??:0:0\n\n";

// aotscope under another program's name.
class StandIn {
 public:
  explicit StandIn(std::string_view name) : path(format("{}/{}", folder_.path(), name)) {
    std::filesystem::create_symlink(program_path(), path);
  }

 private:
  ScratchFolder folder_;

 public:
  const std::string path;
};

Outcome symbolize(std::string_view input, std::vector<std::string> options = {}) {
  options.insert(options.begin(), {"symbolize", "--obj", shop_sample()});
  return aotscope(options, input);
}

TEST(Symbolize, GivesTheMethodTheOffsetAndTheWholeSpan) {
  const Json symbol = symbolize(in_pay(), {"--json"}).records().at(0)["Symbol"].items().at(0);
  EXPECT_EQ(symbol["FunctionName"].text(), "Shop.Cart.Pay(string)");
  EXPECT_EQ(symbol["StartAddress"].hex(), mapped_method("Cart::Pay").address);
  EXPECT_EQ(symbol["Token"].text(), "0x06000009");
  EXPECT_EQ(symbol["ILOffset"].number(), 0);
  EXPECT_EQ(symbol["Line"].number(), shop_line("Charge(card);"));
  EXPECT_EQ(symbol["EndLine"].number(), shop_line("Charge(card);"));
  EXPECT_EQ(symbol["Column"].number(), 13);
  EXPECT_EQ(symbol["EndColumn"].number(), 13 + std::string_view("Charge(card);").size());
}

TEST(Symbolize, AGapIsUnknown) {
  const MappedMethod method = mapped_method("Cart::Greet");
  EXPECT_EQ(symbolize(format("{:#x}\n", method.address + method.size)).out, unknown_reply);
}

TEST(Symbolize, TakesATokenAndAnIlOffsetWithoutMachineCode) {
  const std::string il = fixture("r2r/il/Shop.dll");
  EXPECT_EQ(aotscope({"symbolize", "-e", il, "0x06000009+0", "0x06ffffff+0", "0x02000001+0"}).out,
            pay_reply() + format("{0}{0}", unknown_reply));
  const Outcome address = aotscope({"symbolize", "-e", il, "0x2050"});
  EXPECT_EQ(address.out, unknown_reply);
  EXPECT_TRUE(contains(address.err, "no machine code"));
}

// Pay has 0x53 bytes of IL.
TEST(Symbolize, AnIlOffsetPastTheBodyIsUnknownUnlessTheBodyWasStripped) {
  EXPECT_TRUE(contains(symbolize("0x06000009+0x52").out, "Shop.cs:"));
  for (const char* request : {"0x06000009+0x53", "0x06000009+0x99999", "0x06000002+7"}) {
    EXPECT_EQ(symbolize(request).out, unknown_reply) << request;
  }
  EXPECT_EQ(aotscope({"symbolize", "-e", shop_sample("net11-osx-arm64-macho"), "--symbols",
                      fixture("r2r/il"), "0x06000009+0x52"})
                .out,
            symbolize("0x06000009+0x52").out);
}

TEST(Symbolize, AnyExistingFileIsAModule) {
  const ScratchFolder folder;
  const std::string app = folder.add("app", read_file(shop_sample()));
  for (const std::string& request :
       {app + ' ' + in_pay(), app + '+' + in_pay(), "[12:00]" + app + '+' + in_pay()}) {
    EXPECT_EQ(aotscope({"symbolize", "-e", fixture("symbols/elf/pricing.so"), "--symbols",
                        fixture("r2r/il"), request})
                  .out,
              pay_reply())
        << request;
  }
  const Outcome no_file = aotscope({"symbolize", in_pay()});
  EXPECT_EQ(no_file.out, unknown_reply);
  EXPECT_TRUE(contains(no_file.err, "names no file"));
}

TEST(Symbolize, TakesALongOptionWithOneDashAndNeverAsAnOutputFile) {
  const StandIn program("llvm-symbolizer");
  EXPECT_EQ(
      run({program.path, "-obj=" + shop_sample(), "-inlines", "-output-style=LLVM", in_pay()}).out,
      pay_reply());
  EXPECT_EQ(aotscope({"symbolize", "-obj", shop_sample(), in_pay()}).out, pay_reply());
  const ScratchFolder folder;
  EXPECT_EQ(
      run({program.path, "-e", shop_sample(), "-o" + folder.path() + "/out", in_pay()}).status, 2);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Symbolize, TakesANameAndListsEachOverload) {
  EXPECT_EQ(symbolize("Shop.Cart.Pay+0x12\n").out, pay_reply());
  EXPECT_EQ(symbolize("Shop.Cart.Total\n", {"--json"}).records().at(0)["Loc"].items().size(), 2);
  EXPECT_EQ(symbolize("Shop.Cart.Nothing\n").out, unknown_reply);
}

TEST(Symbolize, PastedTextGivesTheSameAnswer) {
  const uint64_t address = mapped_method("Cart::Pay").address + 0x12;
  std::string utf16 = "\xff\xfe";
  for (const char c : in_pay() + "\r\n") utf16 += {c, '\0'};
  for (const std::string& input : {
           format("\xef\xbb\xbf{:#x}\r\n", address),
           format("\n \n{:#X}\n\r\n", address),
           format("2027-01-02 10:00:00 7 INFO [0x7f12] {:#x} hot\n", address),
           format("code \"{}\" {:#x}", shop_sample(), address),
           format("{}+{:#x},", shop_sample(), address),
           format("{}\n", address),
           format("{:016x}\n", address),
           utf16,
       }) {
    EXPECT_EQ(symbolize(input).out, pay_reply()) << input;
  }
  EXPECT_EQ(symbolize(in_pay() + '\r' + in_pay()).out, pay_reply() + pay_reply());
}

TEST(Symbolize, SubtractsALoadAddressOrThePreferredBase) {
  const uint64_t address = mapped_method("Cart::Pay").address + 0x12;
  EXPECT_EQ(
      symbolize(format("{:#x}", 0x7f0000000000 + address), {"--adjust-vma=0x7f0000000000"}).out,
      pay_reply());
  const std::string based = format("{:#x}", 0x180000000 + address);
  EXPECT_EQ(symbolize(based).out, pay_reply());
  EXPECT_EQ(symbolize(based, {"--relative-address"}).out, unknown_reply);
}

TEST(Symbolize, EveryLineOfNoiseGetsOneReply) {
  std::mt19937 random(5);
  const std::vector<std::string> parts = {"0x",    "+",      "\"",      "'",     " ", "CODE ",
                                          "DATA ", "FRAME ", "(",       "<",     ")", "ff",
                                          "9",     "\xff",   {"\0", 1}, "a.dll", "`", "["};
  constexpr size_t lines = 2000;
  std::string input = std::string(Limits::line_length + (3 << 20), '7') + '\n';
  for (size_t line = 1; line < lines; ++line, input += "z\n") {
    for (size_t count = random() % 12; count > 0; --count) input += parts[random() % parts.size()];
  }
  const Outcome outcome = symbolize(input, {"--json"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.records().size(), lines);
}

TEST(Symbolize, AMissingModuleCostsOnlyItsOwnReplies) {
  std::string input;
  for (int count = 0; count < 600; ++count) input += format("/no/such/{}.dll 0x10\n", count);
  const Outcome outcome = aotscope({"symbolize", "--json"}, input + shop_sample() + ' ' + in_pay());
  EXPECT_EQ(outcome.records().at(0)["Error"]["Message"].text(), "No such file or directory");
  EXPECT_TRUE(outcome.records().at(600).has("Symbol"));
  EXPECT_EQ(aotscope({"symbolize", "-e", "/no/such.dll", "0x10"}).status, 2);
}

TEST(Symbolize, ALongStreamAnswersAsSingleQueriesDo) {
  const std::string addresses = all_addresses("net10-linux-x64");
  const std::string once = symbolize(addresses, {"-j1"}).out;
  EXPECT_TRUE(symbolize(addresses + addresses + addresses, {"-j4"}).out == once + once + once);
}

// As pprof does: each request waits for the reply to the one before.
TEST(Symbolize, AnswersPprofThroughAPipe) {
  REQUIRE_PROGRAM("bash");
  const StandIn program("llvm-symbolizer");
  const Outcome outcome = run({"bash", "-c", R"(
      coproc "$0" --inlining -demangle=false --output-style=JSON
      for address in "${@:2}"; do
        echo "CODE $1 $address" >&"${COPROC[1]}"
        read -r -t 200 reply <&"${COPROC[0]}" && printf '%s\n' "$reply" || exit
      done)",
                               program.path, shop_sample(), "0x1", in_pay()});
  const std::vector<Json> replies = outcome.records();
  ASSERT_EQ(replies.size(), 2);
  EXPECT_EQ(replies[0]["Symbol"].items().at(0)["FunctionName"].text(), "");
  EXPECT_EQ(replies[1]["Address"].text(), in_pay());
  EXPECT_EQ(replies[1]["Symbol"].items().at(0)["Line"].number(), shop_line("Charge(card);"));
}

using Arguments = std::vector<std::string>;

// Both programs get the same file, arguments and input.
void expect_same_replies(const std::string& peer, const std::string& file, std::string_view input,
                         const std::vector<Arguments>& cases) {
  const StandIn ours(peer);
  for (Arguments command : cases) {
    command.insert(command.begin(), {peer, "-e", file});
    const std::string expected = run(command, input).out;
    command[0] = ours.path;
    EXPECT_EQ(run(command, input).out, expected) << testing::PrintToString(command);
  }
}

std::string exported_shop(const ScratchFolder& folder) {
  return folder.add("Shop.elf", aotscope({"export", shop_sample(), "--format", "elf"}).out);
}

TEST(Symbolize, RepliesAsLlvmSymbolizerDoes) {
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  const ScratchFolder folder;
  expect_same_replies("llvm-symbolizer-19", exported_shop(folder),
                      format("{0}\n0x1\n\nCODE {0}\nDATA 0x1\nFRAME 0x1\nnothing\n", in_pay()),
                      {{},
                       {"-a", "-p"},
                       {"--output-style=GNU", "--print-address"},
                       {"--verbose"},
                       {"--functions=none", "-s", "--no-inlines"},
                       {"--output-style=JSON", "0x1", "0x2"},
                       {"--adjust-vma=0x100", "--cache-size", "9", "--no-demangle", "-C"}});
}

TEST(Symbolize, RepliesAsAddr2lineDoes) {
  REQUIRE_PROGRAM("addr2line");
  const ScratchFolder folder;
  expect_same_replies("addr2line", exported_shop(folder),
                      format("{}\n{}\n1\n\n,\nffffffffffffffff\n", in_pay(), in_pay().substr(2)),
                      {{}, {"-aif"}, {"-Cfpsa"}, {"--functions", "--basenames", in_pay()}});
}

TEST(Symbolize, ListsInlinedNativeFramesAsLlvmSymbolizerDoes) {
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  const std::string library = fixture("symbols/elf/pricing.so");
  const Json start =
      aotscope({"symbolize", "--json", "-e", library, "shop::total"}).records().at(0);
  std::string input;
  for (uint64_t offset = 0; offset < 24; ++offset) {
    input += format("{:#x}\n", start["Loc"].items().back()["StartAddress"].hex() + offset);
  }
  EXPECT_TRUE(contains(aotscope({"symbolize", "-p", "-e", library}, input).out, "(inlined by)"));
  expect_same_replies(
      "llvm-symbolizer-19", library, input,
      {{}, {"-p"}, {"--no-inlines"}, {"--no-demangle"}, {"--output-style=GNU", "--no-inlines"}});
}

TEST(Symbolize, PrintsEmbeddedSource) {
  const std::string address =
      format("{:#x}", mapped_method("Cart::Pay", "net10-linux-x64-embedded").address + 0x12);
  const Outcome outcome = aotscope({"symbolize", "-e", shop_sample("net10-linux-x64-embedded"),
                                    "--print-source-context-lines=3", address});
  EXPECT_TRUE(contains(outcome.out, format("\n{} >:             Charge(card);\n{}  : ",
                                           shop_line("Charge(card);"), shop_line("return true"))));
}

}  // namespace
}  // namespace aotscope::test
