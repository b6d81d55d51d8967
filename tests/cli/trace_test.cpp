#include <random>

#include "base/escape.h"
#include "base/format.h"
#include "base/limits.h"
#include "container/elf.h"
#include "support/nativeaot_sample.h"
#include "support/r2r_sample.h"
#include "support/run.h"
#include "support/shop_code.h"
#include "support/symbols.h"

namespace aotscope::test {
namespace {

Outcome trace(std::string_view log, const std::string& images = fixture("r2r/net10-linux-x64")) {
  return aotscope({"trace", "--symbols", images}, log);
}

// What `trace` puts at the "@" in a line. It must change nothing else.
std::string addition(std::string line, const std::string& images = fixture("r2r/net10-linux-x64")) {
  const size_t mark = line.find('@');
  line.erase(mark, 1);
  std::string out = trace(line, images).out;
  const std::string added = out.substr(mark, out.size() - line.size());
  EXPECT_EQ(out.erase(mark, added.size()), line);
  return added;
}

std::string at_line(std::string_view text) { return format(" [/src/Shop.cs:{}]", shop_line(text)); }
std::string in_pay(std::string_view text = "Charge(card);") {
  return format(" [Shop.Cart.Pay(string) at /src/Shop.cs:{}]", shop_line(text));
}

// Pay's call of Charge starts at offset 0x12 and ends at 0x18, where "return true" starts.
uint64_t pay_address(uint64_t offset) { return mapped_method("Cart::Pay").address + offset; }

std::string shop_mvid() {
  return aotscope({"info", "--json", shop_sample()}).records().at(0)["mvid"].text();
}

TEST(Trace, NamesAModulePlusAnOffset) {
  for (const char* form : {"Shop.dll+{:#x}@\n", "12:00 W  shop.DLL + {:#X}@ more\r\n",
                           "Shop+{:#x}@", "\x1b[1;31mShop.dll+{:#x}@\x1b[0m",
                           "#3 0x7f12 (/app/Shop.dll+{:#x})@\n", "./Shop.dll(+{:#x})@ [0x7f12]\n",
                           "\xef\xbb\xbf"
                           "C:\\app\\Shop.dll+{:#x}@",
                           "in \"C:\\app\\Shop.dll+{:#x}@\""}) {
    EXPECT_EQ(addition(format(fmt::runtime(form), pay_address(0x12))), in_pay()) << form;
  }
}

TEST(Trace, StepsBackFromAReturnAddressOnly) {
  EXPECT_EQ(addition(format("Shop.dll+{:#x}@", pay_address(0x18))), in_pay());
  EXPECT_EQ(addition(format("#0 Shop.dll+{:#x}@", pay_address(0x18))), in_pay("return true"));
  EXPECT_EQ(addition(format("Shop.dll+{:#x}@", pay_address(0))), in_pay());
  EXPECT_EQ(addition(format("at Shop!<BaseAddress>+{:#x}@", pay_address(0x18))), in_pay());
  EXPECT_EQ(addition(format("#01 pc {:016x}  /a/Shop.dll (offset 0x10) (f(int)+4)@\n",
                            pay_address(0x18))),
            in_pay("return true"));
}

TEST(Trace, GivesTheLineOfAMethodAndAnIlOffset) {
  for (const std::string& line : std::vector<std::string>{
           "   at Shop.Cart.Pay(String card) + 0x0@",
           "   bei SHOP.CART.PAY(STRING CARD) + 0X0@\r\n",
           "\xc2\xa0场所\xc2\xa0Shop.Cart.Pay(String card) IL_0000@",
           std::string(32, '7') + " at Shop.Cart.Pay(String card) in Shop.dll:token 0x6000009+0x0@",
           format("at Shop.Cart.Pay (System.String card) [0x00000] in <{}>:0@ ", shop_mvid()),
       }) {
    EXPECT_EQ(addition(line, fixture("r2r/il")), at_line("Charge(card);")) << line;
  }
}

TEST(Trace, MatchesNamesAsRuntimesSpellThem) {
  const std::vector<std::pair<std::string, std::string>> frames = {
      {"Shop.Cart.Total(Int32 count)", "return checked"},
      {"Shop.Cart.Total(IPriced first, Item second)", "second.Describe"},
      {"Shop.Cart+<>c.<Total>b__3_0 (Shop.Item i)", "return checked"},
      {"Shop.Shelf`1.Row`1.Put[TExtra](TKey key, List`1 values, TExtra extra)", "Put<TExtra>"},
      {"Shop.Shelf`1+Row`1[TKey,TValue].Put[TExtra] (TKey key, Ns.List`1[T] v, TExtra e)",
       "Put<TExtra>"},
      {"Shop.Stock.Shapes(Int32& a, Int64& b, Guid& c, Nullable`1 d, ValueTuple`2 e, Byte[][,] f, "
       "Char* g,  h, UIntPtr i, Decimal j)",
       "b = a;"},
  };
  for (const auto& [frame, source] : frames) {
    EXPECT_EQ(addition(format("at {} + 0x0@", frame)), at_line(source)) << frame;
  }
  for (const char* other : {"Shop.Cart.Total(String)", "Shop.Cart.Total()", "Cart.Total(Int32)"}) {
    EXPECT_EQ(addition(format("at {} + 0x0@", other)), "") << other;
  }
}

TEST(Trace, ShowsOverloadsThatItCannotTellApart) {
  EditableImage image;
  image.bytes.replace(image.bytes.find("Greet"), 5, std::string_view("Pay\0\0", 5));
  const std::vector<std::string> command = {"trace", "-e", image.save(), "--symbols",
                                            fixture("r2r/il/Shop.pdb")};
  const std::string frame = "at Shop.Cart.Pay(String) + 0x0";
  EXPECT_EQ(
      aotscope(command, frame).out,
      format("{0} [ambiguous: {1} at /src/Shop.cs:{2} | {1} at /src/Shop.cs:{3}]", frame,
             "Shop.Cart.Pay(string)", shop_line("string.Concat"), shop_line("Charge(card);")));
}

TEST(Trace, FindsAnAssemblyByItsMvid) {
  const std::string folder = fixture("r2r/il");
  EXPECT_EQ(addition(format("{} 0x06000009 IL_0000@", shop_mvid()), folder), in_pay());
  EXPECT_EQ(
      addition(format("id={:032x} token 0x06000009+0x0 mvid {{{}}}@", 7, shop_mvid()), folder),
      in_pay());
  const std::string other =
      "at Shop.Cart.Pay (System.String c) [0x00000] in <" + std::string(32, 'a') + ">:0";
  EXPECT_EQ(trace(other, folder).out, other);
  EXPECT_TRUE(contains(trace(other, folder).err, "no given assembly has the MVID"));
}

TEST(Trace, RefusesATokenThatNamesAnotherMethod) {
  const std::string frame = "at Shop.Cart.Greet(String name) in Shop.dll:token 0x6000009+0x0";
  EXPECT_EQ(trace(frame).out, frame);
  EXPECT_TRUE(contains(trace(frame).err, "another build"));
}

TEST(Trace, ReadsPerfScriptByFileOffset) {
  const size_t offset = EditableImage().position_of(Rva(pay_address(0x18)));
  EXPECT_EQ(addition(format("\t    {:x} [unknown] (/app/Shop.dll)@\n", offset)), in_pay());
  EXPECT_EQ(addition(format("\t7f00 [unknown] (/app/Shop.dll+{:#x})@\n", offset)), in_pay());
  const std::string sample = format("shop 7 1.5: 1 cycles:  {:x} [unknown] (/app/Shop.dll)",
                                    0x7f0000000000 + offset - 0x200);
  const std::string mapping =
      "PERF_RECORD_MMAP2 7/7: [0x7f0000000000(0x40000) @ 0x200 08:01 9 0]: r-xp /app/Shop.dll\n";
  EXPECT_EQ(trace(mapping + sample).out, mapping + sample + in_pay("return true"));
  EXPECT_TRUE(contains(trace(sample).err, "--show-mmap-events"));
}

TEST(Trace, ChecksATombstonesBuildIdAndListsInlinedFrames) {
  const std::string folder = fixture("symbols/elf");
  const std::string library = folder + "/pricing.so";
  const std::string id = to_hex(ElfFile(Input::map(library).bytes).build_id().span());
  const uint64_t start = aotscope({"symbolize", "--json", "-e", library, "shop::total"})
                             .records()
                             .at(0)["Loc"]
                             .items()
                             .back()["StartAddress"]
                             .hex();
  const auto tombstone = [&](std::string_view build_id) {
    std::string log;
    for (unsigned at = 0; at < 24; ++at) {
      log += format("F DEBUG : #{:02} pc {:08x}  /data/base.apk!pricing.so (BuildId: {})\n", at,
                    start + at, build_id);
    }
    return log;
  };
  const std::string source = read_file(source_path("tests/samples/symbols/pricing.cc"));
  const std::string out = trace(tombstone(id), folder).out;
  EXPECT_TRUE(contains(out, format("pricing.cc:{}, inlined in shop::add_tax(int) at ",
                                   line_with(source, "mark: record"))));
  const ScratchFolder elsewhere;
  const std::string renamed = elsewhere.add("other.so", read_file(library));
  for (const std::string& given : {folder, renamed}) {
    EXPECT_EQ(
        aotscope({"trace", "-e", given, "--symbols", folder + "/pricing.so.dbg"}, tombstone(id))
            .out,
        out);
  }
  const Outcome other = trace(tombstone("0123456789abcdef"), folder);
  EXPECT_EQ(other.out, tombstone("0123456789abcdef"));
  EXPECT_TRUE(contains(other.err, "another build"));
}

TEST(Trace, GivesLinesToANativeAotProgramsOwnTrace) {
  REQUIRE_PROGRAM("dotnet");
  const std::string program = nativeaot_sample().program;
  const std::string out = aotscope({"trace", "-e", program}, run({program}).out).out;
  for (const char* mark : {"throw", "sound"}) {
    EXPECT_TRUE(contains(out, format("Harbor.cs:{}]\n", nativeaot_sample_line(mark))));
  }
}

TEST(Trace, NamesTheRuntimeThatIsLinkedIntoANativeAotProgram) {
  REQUIRE_PROGRAM("dotnet");
  const std::string program = nativeaot_sample().program;
  const Rva entry = ElfFile(Input::map(program).bytes).entry_point();
  const std::string frame = format("{}+{:#x}", program, entry.value);
  EXPECT_EQ(aotscope({"trace"}, frame).out, frame + " [_start]");
  EXPECT_TRUE(aotscope({"symbolize"}, format("{} {:#x}", program, entry.value))
                  .out.starts_with("_start\n"));
}

std::string quoted(std::string_view text) {
  Text out;
  out << JsonString{text};
  return out.str();
}

TEST(Trace, KeepsJsonValidAtEveryDepth) {
  EditableImage image;
  image.bytes.replace(image.bytes.find("CountFree"), 9, "Co\"nt\\ree");
  const std::vector<std::string> command = {"trace", "-e", image.save()};
  const std::string plain = format("Boom \"x\"\n  at Shop.dll+{0:#x}\r\n  at Shop.dll+{0:#x}",
                                   mapped_method("CountFree").address);
  const std::string annotated = aotscope(command, plain).out;
  ASSERT_TRUE(contains(annotated, "[Shop.Cart.Co\"nt\\ree(Item[])]\r\n"));
  const auto record = [](std::string_view text) {
    return format(R"({{"a":"b","log":{}}})", quoted(text));
  };
  EXPECT_EQ(aotscope(command, record(plain)).out, record(annotated));
  EXPECT_EQ(aotscope(command, "I " + record(record(plain))).out, "I " + record(record(annotated)));
  EXPECT_EQ(
      addition(
          R"({"e":"\ud83d\ude00\n at Shop.Cart.\u003C\u003Ec.\u003CTotal\u003Eb__3_0(Item) \u002B 0x0@\n"})"),
      at_line("return checked"));
}

TEST(Trace, ASecondPassAddsNothingAndJsonListsTheFrames) {
  const std::string log = format("first\nShop.dll+{:#x}\n", pay_address(0x12));
  const std::string once = trace(log).out;
  EXPECT_EQ(trace(once).out, once);
  const std::vector<Json> records =
      aotscope({"trace", "--json", "-e", shop_sample()}, log).records();
  ASSERT_EQ(records.size(), 1);
  EXPECT_EQ(records[0]["log_line"].number(), 2);
  EXPECT_EQ(records[0]["candidates"].items().at(0).items().at(0)["line"].number(),
            shop_line("Charge(card);"));
}

TEST(Trace, PassesNoiseThroughUnchanged) {
  std::mt19937 random(8);
  const std::vector<std::string> parts = {
      "0x1", "0x6000001", "IL_1",    "+",   " ",  "(",       ")",          "[",
      "]",   "<",         ">",       "\"",  "\\", "\\u",     "\\ud83d",    "\\n",
      "#0",  " pc ",      "1f",      " (/", "\t", ":token ", "!",          "`",
      "a.b", "\xff",      {"\0", 1}, "\r",  "\n", ">:0",     " [unknown]", "PERF_RECORD_MMAP",
      "]: ", "(BuildId: "};
  std::string log;
  for (int count = 0; count < 200'000; ++count) log += parts[random() % parts.size()];
  // A search that is not linear would take hours on these.
  for (const char* unit : {")+0x1", "0x6000001 ", "#1 pc 1 (", "\"", ">a()+0x1", "[0x1]", "a"}) {
    for (int count = 0; count < 50'000; ++count) log += unit;
    log += "() + 0x1\n";
  }
  log += std::string(Limits::line_length + (3 << 20), 'x');
  const Outcome outcome = trace(log, fixture("symbols/macho"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.out == log);
}

}  // namespace
}  // namespace aotscope::test
