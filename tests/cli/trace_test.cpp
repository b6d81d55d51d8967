#include <filesystem>
#include <random>

#include <llvm/ADT/StringRef.h>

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
  const size_t mark = line.rfind('@');
  line.erase(mark, 1);
  std::string out = trace(line, images).out;
  const std::string added = out.substr(mark, out.size() - line.size());
  EXPECT_EQ(out.erase(mark, added.size()), line);
  return added;
}

std::string at_line(std::string_view text) { return format(" [/src/Shop.cs:{}]", shop_line(text)); }
std::string assumed_at_line(std::string_view text) {
  return format(" [/src/Shop.cs:{}, read as an IL offset]", shop_line(text));
}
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
                           "Shop+{:#x}@", "[12:00]Shop.dll+{:#x}@", "(7)Shop.dll+{:#x}@",
                           "E:Shop.dll+{:#x}@", "\x1b[1;31mShop.dll+{:#x}@\x1b[0m",
                           "#3 0x7f12 (/app/Shop.dll+{:#x})@\n", "./Shop.dll(+{:#x})@ [0x7f12]\n",
                           "\uFEFFC:\\app\\Shop.dll+{:#x}@", "in \"C:\\app\\Shop.dll+{:#x}@\""}) {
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
           "   bei SHOP.CART.PAY(STRING CARD) IL_0000@\r\n",
           "web-1|Shop.Cart.Pay(String) IL_0000@",
           "stderr:Shop.Cart.Pay(String) IL_0000@",
           "[12:00]Shop.Cart.Pay(String) IL_0000@",
           "<6>2027-01-02T12:00:00.5Z:err:Shop.Cart:Pay (string) [0x00000]@",
           "web-1|Shop.Cart.Pay(String card) in Shop.dll:token 0x6000009+0x0@",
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
    for (const std::string& cased :
         {frame, llvm::StringRef(frame).lower(), llvm::StringRef(frame).upper()}) {
      EXPECT_EQ(addition(format("at {} + 0x0@", cased)), assumed_at_line(source)) << cased;
    }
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
  const std::string frame = "at Shop.Cart.Pay(String) IL_0000";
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
  for (const std::string frame :
       {"at Shop.Cart.Greet(String name) in Shop.dll:token 0x6000009+0x0",
        "at Other.Type.Pay(String card) in Shop.dll:token 0x6000009+0x0",
        "at Shop.Cart.Pay() in Shop.dll:token 0x6000009+0x0",
        "at Shop.Cart.Total(IPriced a, Item b) in Shop.dll:token 0x6000006+0x0",
        "at Other.Cart.Lines()+MoveNext() in Shop.dll:token 0x600001f+0x0"}) {
    const Outcome outcome = trace(frame);
    EXPECT_EQ(outcome.out, frame);
    EXPECT_TRUE(contains(outcome.err, "another build")) << frame;
  }
}

TEST(Trace, TakesAStateMachinesTokenUnderItsMethodsName) {
  for (const char* name : {"Lines()+MoveNext()", "Lines(Int32 a, Item b)+MoveNext()", "Lines()",
                           "<Lines>d__12.MoveNext()"}) {
    EXPECT_EQ(addition(format("at Shop.Cart.{} in Shop.dll:token 0x600001f+0x0@", name)),
              format(" [/src/Shop.cs:{}]", shop_line("IEnumerable<string> Lines()") + 2))
        << name;
  }
}

TEST(Trace, ReadsNoCodeOffsetAsIlOnceTheLogIsKnownToHaveNone) {
  const std::string frame = "at Shop.Cart.Pay(String) + 0x0";
  const std::string rest = "\nat app!<BaseAddress>+0x10\n" + frame;
  EXPECT_EQ(trace(frame + rest).out, frame + assumed_at_line("Charge(card);") + rest);
  EXPECT_TRUE(contains(aotscope({"trace", "--json", "-e", shop_sample()}, frame).out,
                       R"("assumes_il_offset":true)"));
  REQUIRE_PROGRAM("dotnet");
  EXPECT_EQ(aotscope({"trace", "-e", nativeaot_sample().program, "-e", shop_sample()}, frame).out,
            frame);
}

TEST(Trace, PrefersTheFileWhosePathEndsAsTheLoggedOneDoes) {
  const auto traced = [](const std::string& frame) {
    return aotscope({"trace", "-e", shop_sample("net10-linux-arm64"), "-e", shop_sample(),
                     "--symbols", fixture("r2r/il")},
                    frame)
        .out.substr(frame.size());
  };
  for (const std::string& path :
       {shop_sample(), std::string(R"(C:\out\NET10-LINUX-X64\Shop.dll)")}) {
    EXPECT_EQ(traced(format("{}+{:#x}", path, pay_address(0x12))), in_pay());
  }
  EXPECT_TRUE(
      traced(format("/app/Shop.dll+{:#x}", pay_address(0x12))).starts_with(" [ambiguous: "));
  // Both were compiled from one assembly.
  EXPECT_EQ(traced("Shop.dll:token 0x6000009+0x0"), in_pay());
}

TEST(Trace, ACopyWithoutSymbolsIsNoOtherBuild) {
  const EditableImage copy;
  for (const std::string& frame :
       {format("Shop.dll+{:#x}", pay_address(0x12)), std::string("Shop.dll:token 0x6000009+0x0")}) {
    EXPECT_EQ(aotscope({"trace", "-e", copy.save(), "-e", shop_sample()}, frame).out,
              frame + in_pay());
  }
}

TEST(Trace, OpensAFileOnceHoweverItsPathIsSpelled) {
  const EditableImage copy;
  std::string folder = std::filesystem::path(copy.save()).parent_path();
  std::string log;
  for (int count = 0; count < 20; ++count, folder += "/.") {
    log += format("{}/Shop.dll+{:#x}\n", folder, pay_address(0x12));
  }
  // Each opened copy would miss its PDB.
  for (const char* command : {"trace", "symbolize"}) {
    EXPECT_EQ(std::ranges::count(aotscope({command}, log).err, '\n'), 1) << command;
  }
}

TEST(Trace, LeavesThisMachinesFileAloneUnderASysroot) {
  const ScratchFolder root;
  const std::string frame = format("#01 pc {:x} {}", pay_address(0x12), shop_sample());
  EXPECT_EQ(aotscope({"trace"}, frame).out, frame + in_pay());
  EXPECT_EQ(aotscope({"trace", "--sysroot", root.path()}, frame).out, frame);
}

TEST(Trace, PlacesAPerfSampleByTheMappingsOfItsOwnProcess) {
  const uint64_t base = 0x7f0000000000;
  const std::string mappings = format(
      "a 1 PERF_RECORD_MMAP2 1/5: [{:#x}(0x40000) @ 0 08:01 9 0]: r-xp /app/Shop.dll\n"
      "b 2 PERF_RECORD_MMAP2 2/2: [{:#x}(0x40000) @ 0 08:01 9 0]: r-xp /app/Shop.dll\n",
      base, base + 0x100);
  const uint64_t address = base + EditableImage().position_of(Rva(pay_address(0x12)));
  const auto sample = [&](std::string_view header, uint64_t at) {
    return addition(format("{}{} {:x} [unknown] (/app/Shop.dll)@", mappings, header, at));
  };
  EXPECT_EQ(sample("a 1 1.0: 1 cycles:", address), in_pay());
  EXPECT_EQ(sample("a 5 1.0: 1 cycles:", address), in_pay());
  EXPECT_EQ(sample("Pool 2 1/9 [002] 1.0: 1 cycles:\n\t", address), in_pay());
  EXPECT_EQ(sample("b 2 1.0: 1 cycles:", address + 0x100), in_pay());
  EXPECT_EQ(sample("c 3 1.0: 1 cycles:", address), "");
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

TEST(Trace, TakesAGenericParameterOfAnyNameInAnyCase) {
  for (const std::string name : {"Shop.Shelf`1.Row`1.Put[ARG](key k, List`1 v, ARG e)",
                                 "shop.shelf`1.row`1.put[textra](tkey k, list`1 v, textra e)"}) {
    const std::string request = format("\"{}\"", name);
    EXPECT_TRUE(contains(aotscope({"symbolize", "-e", shop_sample(), request}).out, ".Put<long>("))
        << name;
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
      assumed_at_line("return checked"));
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
