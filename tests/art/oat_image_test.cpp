#include <map>
#include <set>
#include <sstream>

#include "base/format.h"
#include "container/elf.h"
#include "image/gc_map.h"
#include "image/source_map.h"
#include "image/unwind_table.h"
#include "support/open.h"
#include "support/paths.h"
#include "support/run.h"
#include "unwind/unwind_index.h"

namespace aotscope::test {
namespace {

std::string sample(std::string_view name, std::string_view extension = "odex") {
  return fixture(format("art/{}.{}", name, extension));
}

// The line of Probe.java that holds some text.
uint32_t line_of(std::string_view text) {
  const std::string source = read_file(source_path("tests/samples/art/Probe.java"));
  return 1 + static_cast<uint32_t>(std::ranges::count(source.substr(0, source.find(text)), '\n'));
}

std::string oatdump_line(const GcMap& gc, size_t index) {
  uint64_t registers = 0;
  uint64_t stack = 0;
  for_each_slot(gc.live_set(gc.safepoints[index].live), [&](uint32_t slot) {
    const Location at = gc.slots[slot].location;
    if (at.base == Location::Base::sp) {
      stack |= uint64_t{1} << at.value / 4 % 64;
    } else {
      registers |= uint64_t{1} << at.value;
    }
  });
  const StackMap& map = gc.stack_maps[index];
  std::string line = format("S {:x} {:x} {:x} {:x}", gc.safepoints[index].offset,
                            map.dex_pc.value_or(UINT32_MAX), registers, stack);
  for (const InlinedFrame& frame : gc.inlined_at(map)) {
    line += format(" {:x}:{:x}", frame.dex_method_index.value(), frame.dex_pc.value());
  }
  return line;
}

class EveryOatSample : public testing::TestWithParam<const char*> {};

TEST_P(EveryOatSample, MethodsAndStackMapsAreThoseOfOatdump) {
  std::multiset<std::string> expected;
  std::istringstream reference(read_file(sample(GetParam(), "oatdump")));
  std::string method_line;
  for (std::string line; std::getline(reference, line);) {
    if (line[0] == 'M') {
      // The name starts with the return type.
      const size_t name = line.rfind(' ', line.find('('));
      method_line = line.erase(line.rfind(' ', name - 1), name - line.rfind(' ', name - 1));
      expected.insert(method_line);
    } else if (line[0] == 'S') {
      expected.insert(format("{} {}", method_line, line));
    }
  }

  const OpenImage image(sample(GetParam()));
  std::multiset<std::string> found;
  GcMap gc;
  for (const Method& method : image->methods()) {
    if (!image->gc_map(method, gc)) continue;
    method_line = format("M {:x} {:x} {:x} {:x} {}", method.address.value, method.size,
                         method.frame_size.value(), method.token.value(), image->name_of(method));
    found.insert(method_line);
    for (size_t index = 0; index < gc.safepoints.size(); ++index) {
      found.insert(format("{} {}", method_line, oatdump_line(gc, index)));
    }
  }
  EXPECT_EQ(found, expected);
  EXPECT_TRUE(image.messages.empty());
}

TEST_P(EveryOatSample, ThreadFieldsAreThoseOfOatdump) {
  std::map<uint64_t, std::string> targets;
  for (const Json& method : aotscope({"disasm", sample(GetParam()), "--json"}).records()) {
    for (const Json& instruction : method["instructions"].items()) {
      if (instruction.has("target"))
        targets[instruction["address"].hex()] = instruction["target"].text();
    }
  }
  std::istringstream reference(read_file(sample(GetParam(), "oatdump")));
  uint64_t method = 0;
  unsigned compared = 0;
  for (std::string line; std::getline(reference, line);) {
    const uint64_t number = std::stoull(line.substr(2), nullptr, 16);
    if (line[0] == 'M') method = number;
    if (line[0] != 'T') continue;
    EXPECT_EQ(targets[method + number], line.substr(line.rfind(' ') + 1)) << line;
    ++compared;
  }
  EXPECT_GT(compared, 50U);
}

TEST_P(EveryOatSample, ASearchFindsWhatTheListHas) {
  const OpenImage listed(sample(GetParam()));
  for (const Method& method : listed->methods()) {
    const Rva last = method.address + method.size - 1;
    const std::optional<Method> found = OpenImage(sample(GetParam()))->method_at(last);
    ASSERT_TRUE(found);
    EXPECT_EQ(found->address, method.address);
    EXPECT_EQ(found->token, listed->method_at(last)->token);
  }
  EXPECT_FALSE(OpenImage(sample(GetParam()))->method_at(listed.method("tryCatch").address - 1));
}

TEST_P(EveryOatSample, VerifyFindsNoFault) {
  const Outcome outcome = aotscope({"verify", sample(GetParam())});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

INSTANTIATE_TEST_SUITE_P(Art, EveryOatSample,
                         testing::Values("170-arm/probe", "170-x86/probe-dwarf",
                                         "170-x86_64/probe-dwarf", "230-arm/probe-dwarf",
                                         "230-arm64/probe", "230-x86_64/probe-debuggable"));

class DwarfSample : public testing::TestWithParam<const char*> {};

TEST_P(DwarfSample, EachRowOfTheDwarfHasItsLine) {
  REQUIRE_PROGRAM("llvm-dwarfdump-19");
  const OpenImage image(sample(GetParam()));
  std::istringstream table(run({"llvm-dwarfdump-19", "--debug-line", sample(GetParam())}).out);
  std::map<uint64_t, uint32_t> lines;  // of several rows at one address, the last holds
  for (std::string row; std::getline(table, row);) {
    if (!row.starts_with("0x")) continue;
    const uint64_t address = std::stoull(row, nullptr, 16);
    lines[address] = static_cast<uint32_t>(std::stoul(row.substr(row.find(' '))));
    if (row.find("end_sequence") != std::string::npos) lines.erase(address);
  }
  ASSERT_GT(lines.size(), 10U);
  std::vector<SourceRow> rows;
  for (const auto [address, line] : lines) {
    const Method method = image->method_at(Rva(address)).value();
    image->source_map()->rows(method, rows);
    const SourceSpan span = span_at(rows, method.offset_of(Rva(address)).value());
    EXPECT_EQ(span.line, line) << format("{:#x}", address);
    EXPECT_EQ(span.file->path, "demo/Probe.java");
  }
}

TEST_P(DwarfSample, UnwindRulesAreThoseOfTheDwarfAtEachStackMap) {
  const OpenImage image(sample(GetParam()));
  const auto dwarf =
      make_debug_frame_index(image->elf_file()->section(".debug_frame")->bytes, image->cpu());
  unsigned compared = 0;
  for (const Method& method : image->methods()) {
    GcMap gc;
    const std::optional<UnwindEntry> entry = dwarf->find(method.address + 1);
    if (!entry || !image->gc_map(method, gc)) continue;
    UnwindTable expected;
    UnwindTable found;
    dwarf->append_rules(*entry, 0, expected);
    ASSERT_TRUE(image->unwind_table(method, found));
    for (size_t index = 0; index < gc.safepoints.size(); ++index) {
      const bool is_catch = gc.stack_maps[index].kind == StackMap::Kind::catch_entry;
      const uint32_t offset = gc.safepoints[index].offset - (is_catch ? 0 : 1);
      SCOPED_TRACE(format("{}+{:#x}", image->name_of(method), offset));
      ASSERT_TRUE(found.at(offset) && expected.at(offset));
      EXPECT_EQ(found.at(offset)->cfa, expected.at(offset)->cfa);
      EXPECT_EQ(found.at(offset)->return_address, expected.at(offset)->return_address);
      for (uint32_t bits = gc.header.saved_registers; bits != 0; bits &= bits - 1) {
        const int number = std::countr_zero(bits);
        if (expected.at(offset)->registers[number].kind != UnwindRule::Kind::memory) continue;
        EXPECT_EQ(found.at(offset)->registers[number], expected.at(offset)->registers[number]);
      }
      ++compared;
    }
  }
  EXPECT_GT(compared, 50U);
}

INSTANTIATE_TEST_SUITE_P(Art, DwarfSample,
                         testing::Values("170-x86/probe-dwarf", "170-x86_64/probe-dwarf",
                                         "230-arm/probe-dwarf", "230-arm64/probe-dwarf"));

const char* const probe = "230-arm64/probe";

TEST(Art, ACallHasTheLinesOfAllItsInlinedFrames) {
  // oatdump has the first call of criticalNative return to this offset.
  const Rva call = OpenImage(sample(probe)).method("Probe.inlined").address + 0x7c - 1;
  const Outcome outcome =
      aotscope({"symbolize", "--obj", sample(probe), format("{:#x}", call.value), "--json"});
  std::vector<std::string> frames;
  for (const Json& frame : outcome.records().at(0)["Symbol"].items()) {
    frames.push_back(format("{}:{}", frame["FunctionName"].text(), frame["Line"].number()));
  }
  const auto frame = [](std::string_view name, std::string_view code) {
    return format("demo.Probe.{}(demo.Probe$Node, int):{}", name, line_of(code));
  };
  EXPECT_EQ(frames,
            (std::vector{frame("inner", "return criticalNative"), frame("middle", "return inner"),
                         frame("outer", "return middle"), frame("inlined", "int a = outer")}));

  const Outcome trace = aotscope(
      {"trace", "--symbols", fixture("art/230-arm64")},
      format("      #01 pc {:016x}  /data/app/demo/oat/arm64/probe.odex (demo.Probe.inlined+120)\n",
             call.value - 3));
  EXPECT_TRUE(contains(trace.out, format("Probe.java:{}", line_of("return criticalNative"))));
  EXPECT_TRUE(contains(trace.out, format("Probe.java:{}", line_of("int a = outer"))));
}

TEST(Art, AFrameOfAnotherAppOrCpuIsLeftAlone) {
  const uint64_t pc = OpenImage(sample(probe)).method("Probe.inlined").address.value + 120;
  for (const char* rest : {"arm64/probe.odex (com.other.Thing.run+12)", "arm/probe.odex"}) {
    const std::string line = format("#01 pc {:016x}  /data/app/other/oat/{}\n", pc, rest);
    const Outcome trace = aotscope({"trace", "--symbols", fixture("art/230-arm64")}, line);
    EXPECT_EQ(trace.out, line);
    EXPECT_TRUE(contains(trace.err, "of another app, build or CPU"));
  }
}

TEST(Art, DexRegistersAreThoseOfOatdump) {
  const std::string text = aotscope({"gcinfo", sample(probe), "tryCatch"}).out;
  EXPECT_TRUE(contains(text, "dex pc 0x9  v0=x3  v2=#2  v3=x5  v4=x3  v5=x1  v6=x2  v7=x3"));
  EXPECT_TRUE(contains(text, "catch, dex pc 0x1a  v2=sp+0x10"));
}

TEST(Art, ClausesLeadFromATryBlockToEachHandler) {
  const OpenImage image(sample(probe));
  std::vector<Clause> clauses;
  image->clauses(image.method("tryCatch"), clauses);
  std::vector<std::string> around_the_array_load;
  for (const Clause& clause : clauses) {
    if (!clause.protected_range.contains(0x24)) continue;
    around_the_array_load.push_back(format("{} {:x}", clause.caught_type, clause.handler.start));
  }
  EXPECT_EQ(around_the_array_load,
            (std::vector<std::string>{"java.lang.ArrayIndexOutOfBoundsException 104",
                                      "java.lang.ClassCastException c4",
                                      "java.lang.ArithmeticException a8", "any 6c"}));
}

TEST(Art, TheListingNamesSlotsCallsAndThunks) {
  for (const char* name : {probe, "230-arm/probe-dwarf", "170-x86/probe-dwarf"}) {
    const std::string text = aotscope({"disasm", sample(name), "Probe.main"}).out;
    EXPECT_TRUE(contains(text, R"("probe ")"));
    EXPECT_TRUE(contains(text, "demo.Probe.denseSwitch(int)"));
    EXPECT_TRUE(contains(text, "pResolveString"));
    EXPECT_TRUE(contains(text, "java.io.PrintStream.println(java.lang.String)"));
  }
  EXPECT_TRUE(contains(aotscope({"disasm", sample(probe), "plainNative"}).out, "; mutator_lock"));
  EXPECT_TRUE(contains(aotscope({"methods", sample(probe)}).out, " to pResolveString"));
}

TEST(Art, DumpHasTheSettingsAndTheClasses) {
  EXPECT_TRUE(contains(aotscope({"dump", sample(probe), "keys", "--json"}).out,
                       R"("key":"compiler-filter","value":"speed")"));
  std::map<std::string, int64_t> compiled;
  for (const Json& row : aotscope({"dump", sample(probe), "classes", "--json"}).records()) {
    compiled[row["name"].text()] = row["compiled_methods"].number();
  }
  EXPECT_EQ(compiled.size(), 5U);
  EXPECT_EQ(compiled.at("demo.Probe$Shape"), 0);
  EXPECT_EQ(compiled.at("demo.Probe$Square"), 2);
}

}  // namespace
}  // namespace aotscope::test
