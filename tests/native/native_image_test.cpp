#include <random>
#include <set>

#include "debuginfo/demangle.h"
#include "debuginfo/range_index.h"
#include "image/source_map.h"
#include "image/unwind_table.h"
#include "native/open.h"
#include "support/paths.h"
#include "support/run.h"
#include "support/symbols.h"

namespace aotscope::test {
namespace {

struct Library : Surroundings {
  explicit Library(const Input& input, SearchOptions search = {})
      : Surroundings(std::move(search)), image(native::open_image(input, environment())) {}
  explicit Library(const std::string& path, SearchOptions search = {})
      : Library(Input::map(path), std::move(search)) {}

  // Innermost first.
  std::vector<InlinedSource> frames(const Method& method, uint32_t offset) const {
    std::vector<InlinedSource> frames;
    std::vector<SourceRow> rows;
    image->source_map()->inlined_at(method, offset, frames);
    image->source_map()->rows(method, rows);
    frames.push_back({.name = image->name_of(method), .span = span_at(rows, offset)});
    return frames;
  }

  // Without their parameters.
  std::multiset<std::string> names() const {
    std::multiset<std::string> names;
    for (const Method& method : image->methods()) {
      const std::string name = image->name_of(method);
      names.insert(name.substr(0, name.find('(')));
    }
    return names;
  }

  std::shared_ptr<const Image> image;
};

std::string sample(std::string_view name) { return fixture(format("symbols/{}", name)); }

struct Sample {
  const char* program;
  const char* debug_file;
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.program; }

class NativeFormat : public testing::TestWithParam<Sample> {};

TEST_P(NativeFormat, NamesFunctionsAndInlinedCallsAsTheSourceDoes) {
  const std::string source = read_file(source_path("tests/samples/symbols/pricing.cc"));
  const Library library(sample(GetParam().program));
  std::multiset<std::string> names = library.names();
  if (names.erase("round_up") == 1) names.insert("shop::round_up");  // GCC gives statics no more
  names.erase("");  // GNU ld gives its PLT an unwind entry
  EXPECT_EQ(names, (std::multiset<std::string>{"checkout", "shop::round_up", "shop::total"}));

  std::set<std::string> stacks;
  for (const Method& method : library.image->methods()) {
    for (uint32_t offset = 0; offset < method.size; ++offset) {
      std::string stack;
      for (const InlinedSource& frame : library.frames(method, offset)) {
        stack += format("{}:{} ", frame.name.substr(0, frame.name.find('(')), frame.span.line);
      }
      stacks.insert(stack);
    }
  }
  const std::string deepest = format(
      "shop::Till::record:{} shop::add_tax:{} shop::total:{} ", line_with(source, "mark: record"),
      line_with(source, "mark: add_tax"), line_with(source, "mark: total"));
  EXPECT_TRUE(stacks.contains(deepest)) << testing::PrintToString(stacks);
  EXPECT_TRUE(library.messages.empty()) << library.messages[0];
}

TEST_P(NativeFormat, AgreesWithLlvmSymbolizerAtEveryAddress) {
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  const Library library(sample(GetParam().program));
  std::string addresses;
  std::vector<std::string> ours;
  for (const Method& method : library.image->methods()) {
    for (uint32_t offset = 0; offset < method.size; ++offset) {
      addresses += format("{:#x}\n",
                          library.image->identity().preferred_base + method.address.value + offset);
      std::string& stack = ours.emplace_back();
      for (const InlinedSource& frame : library.frames(method, offset)) {
        stack += format("{}:{}:{} ", frame.span.file ? frame.span.file->path : "", frame.span.line,
                        frame.span.column);
      }
    }
  }
  std::vector<std::string> theirs;
  const ScratchFolder folder;
  folder.add("Pricing.PDB", read_file(sample("pe/pricing.pdb")));  // LLVM minds letter case
  const std::string object = folder.add("object", read_file(sample(GetParam().debug_file)));
  for (const Json& reply :
       run({"llvm-symbolizer-19", "--no-debuginfod", "--output-style=JSON", "--obj", object},
           addresses)
           .records()) {
    std::string& stack = theirs.emplace_back();
    for (const Json& frame : reply["Symbol"].items()) {
      stack += format("{}:{}:{} ", frame["FileName"].text(), frame["Line"].number(),
                      frame["Column"].number());
    }
  }
  EXPECT_GT(ours.size(), 100U);
  EXPECT_EQ(ours, theirs);
}

TEST_P(NativeFormat, AnswersOneQueryAsItsListDoes) {
  const Library listed(sample(GetParam().program));
  const std::span<const Method> methods = listed.image->methods();
  const Rva end = methods.back().address + methods.back().size + 8;
  for (Rva address = methods.front().address - 8; address < end; address = address + 1) {
    const Library fresh(sample(GetParam().program));
    const std::optional<Method> one = fresh.image->method_at(address);
    const std::optional<Method> other = listed.image->method_at(address);
    ASSERT_EQ(one ? fresh.image->name_of(*one) : "", other ? listed.image->name_of(*other) : "");
  }
}

TEST_P(NativeFormat, HasUnwindRulesForAFunctionThatCalls) {
  const Library library(sample(GetParam().program));
  for (const Method& method : library.image->methods()) {
    if (!library.image->name_of(method).starts_with("shop::total")) continue;
    UnwindTable table;
    ASSERT_TRUE(library.image->unwind_table(method, table));
    const FrameRules* rules = table.at(method.size / 2);
    ASSERT_NE(rules, nullptr);
    EXPECT_EQ(rules->return_address.kind, UnwindRule::Kind::memory);
    EXPECT_GE(rules->cfa.offset, 16);
    return;
  }
  FAIL() << "the function is missing";
}

INSTANTIATE_TEST_SUITE_P(Samples, NativeFormat,
                         testing::Values(Sample{"elf/pricing.so", "elf/pricing.so.dbg"},
                                         Sample{"elf-gcc/pricing.so", "elf-gcc/pricing.so"},
                                         Sample{"macho/pricing.dylib", "macho/pricing.dylib.dwarf"},
                                         Sample{"pe/pricing.dll", "pe/pricing.dll"}));

TEST(NativeImage, GivesAHiddenFunctionNoNeighboursName) {
  const ScratchFolder folder;
  for (const std::string name : {"elf/pricing.so", "pe/pricing.dll"}) {
    const Library library(folder.add(name, read_file(sample(name))));
    EXPECT_EQ(library.names(), (std::multiset<std::string>{"checkout", "shop::total", ""}));
    ASSERT_EQ(library.messages.size(), 1U);
    EXPECT_TRUE(contains(library.messages[0], "was not found"));
  }
}

TEST(NativeImage, EndsAnExportWithoutSizeOrUnwindEntryAtItsReturn) {
  // The hidden round_up lies between the two exports.
  const Library library(sample("pe-x86/pricing.dll"));
  const std::span<const Method> methods = library.image->methods();
  ASSERT_EQ(methods.size(), 2U);
  for (const Method& method : methods) {
    const Bytes code = library.image->code_at(method.address, method.size);
    EXPECT_EQ(code.u8(method.size - 1), 0xc3);
  }
  EXPECT_FALSE(library.image->method_at(methods[1].address - 32));
}

TEST(NativeImage, TakesNamesFromMiniDebugInfo) {
  EXPECT_TRUE(Library(sample("elf-mini/pricing.so")).names().contains("shop::round_up"));
}

TEST(NativeImage, OpensADebugFileByItself) {
  for (const char* name : {"elf/pricing.so.dbg", "macho/pricing.dylib.dwarf"}) {
    const Library library(sample(name));
    EXPECT_EQ(library.names().size(), 3U);
    EXPECT_NE(library.frames(library.image->methods()[0], 0).back().span.line, 0U);
    EXPECT_TRUE(library.messages.empty()) << library.messages[0];
  }
}

TEST(NativeImage, FindsADsymBundle) {
  const ScratchFolder folder;
  folder.add("a.dylib.dSYM/Contents/Resources/DWARF/a.dylib",
             read_file(sample("macho/pricing.dylib.dwarf")));
  const Library library(folder.add("a.dylib", read_file(sample("macho/pricing.dylib"))));
  EXPECT_TRUE(library.names().contains("shop::round_up"));
}

TEST(NativeImage, RefusesADebugFileOfAnotherBuildOrCutShort) {
  const std::string whole = read_file(sample("elf/pricing.so.dbg"));
  const std::pair<std::string, const char*> cases[] = {
      {read_file(sample("elf-gcc/pricing.so")), "it is of another build"},
      {whole.substr(0, whole.size() - 100), "was not used"}};
  for (const auto& [contents, reason] : cases) {
    const ScratchFolder folder;
    folder.add("pricing.so.dbg", contents);
    const Library library(folder.add("pricing.so", read_file(sample("elf/pricing.so"))));
    EXPECT_EQ(library.frames(library.image->methods()[0], 0).back().span.file, nullptr);
    ASSERT_EQ(library.messages.size(), 1U);
    EXPECT_TRUE(contains(library.messages[0], reason));
  }
}

TEST(NativeImage, ChecksSourceAgainstTheMd5InDwarfAndPdb) {
  const std::string samples = source_path("tests/samples/symbols");
  const ScratchFolder changed;
  changed.add("pricing.cc", "int main() {}");
  for (const char* name : {"elf/pricing.so", "pe/pricing.dll"}) {
    for (const std::string& folder : {samples, changed.path()}) {
      const Library library(sample(name), {.source_maps = {"/src=" + folder, "C:\\src=" + folder}});
      const SourceFile* file = library.frames(library.image->methods()[0], 0).back().span.file;
      ASSERT_NE(file, nullptr);
      EXPECT_EQ(library.image->source_map()->text_of(*file).has_value(), folder == samples);
    }
  }
}

TEST(NativeImage, SurvivesDamagedDebugFiles) {
  std::mt19937 random(6);
  const std::pair<const char*, const char*> pairs[] = {
      {"elf/pricing.so", "elf/pricing.so.dbg"},
      {"macho/pricing.dylib", "macho/pricing.dylib.dwarf"},
      {"pe/pricing.dll", "pe/pricing.pdb"}};
  for (const auto& [program, debug_file] : pairs) {
    const std::string whole = read_file(sample(debug_file));
    std::vector<size_t> used;
    for (size_t at = 0; at < whole.size(); ++at) {
      if (whole[at] != 0) used.push_back(at);
    }
    const ScratchFolder folder;
    const std::string path = folder.add(program, read_file(sample(program)));
    int noticed = 0;
    for (int round = 0; round < 100; ++round) {
      std::string bytes = whole;
      for (int i = 0; i < 8; ++i) bytes[used[random() % used.size()]] = static_cast<char>(random());
      folder.add(debug_file, bytes);
      Library library(path);
      for (const Method& method : library.image->methods()) {
        for (uint32_t at = 0; at < std::min(method.size, 64U); at += 8) library.frames(method, at);
      }
      noticed += library.messages.empty() ? 0 : 1;
    }
    EXPECT_GT(noticed, 0) << debug_file;
  }
}

TEST(Demangle, SpellsNamesAndLeavesTheRest) {
  EXPECT_EQ(demangle("_ZN4shop5totalEii"), "shop::total(int, int)");
  EXPECT_EQ(demangle("_Z1fIJicEEvDpRT_"), "void f<int, char>(int&, char&)");
  EXPECT_EQ(demangle("?total@Cart@shop@@QEAAHH@Z"), "shop::Cart::total");
  for (const char* symbol : {"main", "_Z", "_ZN4shop", "?", "??0Cart@@QEAA@XZ"}) {
    EXPECT_EQ(demangle(symbol), std::nullopt) << symbol;
  }
}

TEST(Demangle, RefusesANameThatDoublesAtEachStep) {
  // Each parameter is B<X, X>, where X is the one before.
  std::string symbol = "_Z1f1A1BIS_S_E";
  EXPECT_EQ(demangle(symbol + "S0_IS1_S1_E"), "f(A, B<A, A>, B<B<A, A>, B<A, A>>)");
  for (const char previous : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    symbol += format("S0_IS{0}_S{0}_E", previous);
  }
  EXPECT_EQ(demangle(symbol), std::nullopt);
  EXPECT_EQ(demangle("_Z1f" + std::string(1 << 20, 'P') + "i"), std::nullopt);
}

TEST(RangeIndex, FindsTheRangeThatStartsLastOfThoseThatHoldAnAddress) {
  std::mt19937 random(7);
  for (int round = 0; round < 50; ++round) {
    std::vector<RangeIndex::Range> ranges;
    for (uint64_t start = 0; start < 100; start += 1 + random() % 9) {
      ranges.push_back({start, start + random() % 30, start});
    }
    std::ranges::shuffle(ranges, random);
    const RangeIndex index(ranges);
    for (uint64_t address = 0; address < 140; ++address) {
      std::optional<uint64_t> expected;
      for (const RangeIndex::Range& range : ranges) {
        if (address >= range.start && address < range.end)
          expected = std::max(expected.value_or(0), range.value);
      }
      ASSERT_EQ(index.find(address), expected);
    }
  }
}

}  // namespace
}  // namespace aotscope::test
