// Compares what aotscope reads from a real program with its source, with the compiler's map, and
// with what the program says of itself when it runs.

#include <set>
#include <sstream>

#include <gtest/gtest.h>

#include "container/elf.h"
#include "image/source_map.h"
#include "support/blob.h"
#include "support/nativeaot_sample.h"
#include "support/open.h"
#include "support/paths.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

class NativeAot : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_PROGRAM("dotnet");
    sample_ = nativeaot_sample();
  }

  NativeAotSample sample_;
};

std::set<std::string> column(const Outcome& outcome, std::string_view key) {
  std::set<std::string> values;
  for (const Json& record : outcome.records()) values.insert(record[key].text());
  return values;
}

// The number in hexadecimal after `mark`.
uint32_t hex_after(const std::string& text, const std::string& mark) {
  return std::stoul(text.substr(text.find(mark) + mark.size()), nullptr, 16);
}

TEST_F(NativeAot, FindsEveryBodyThatTheCompilerLists) {
  std::multiset<uint32_t> expected;
  std::istringstream map(read_file(sample_.compiler_map));
  for (std::string line; std::getline(map, line);) {
    if (line.find("<MethodCode ") == std::string::npos) continue;
    expected.insert(std::stoul(line.substr(line.find("Length=\"") + 8)));
  }
  const OpenImage image(sample_.stripped);
  std::multiset<uint32_t> sizes;
  for (const Method& method : image->methods()) sizes.insert(method.size);
  EXPECT_EQ(sizes.size(), expected.size());
  // On arm64 the compiler counts jump tables too.
  if (image->cpu().arch == Arch::x64) {
    EXPECT_TRUE(sizes == expected);
  }
  EXPECT_FALSE(image.diagnostics.damaged());
}

TEST_F(NativeAot, NamesMethodsAsTheSourceDeclaresThem) {
  const std::set<std::string> names =
      column(aotscope({"methods", "--json", sample_.stripped, "Harbor."}), "name");
  for (const char* name : {
           "Harbor.Pilot.Main(string[])",
           "Harbor.Hold<TCargo>.Load<TReceipt>(TCargo, Func<TCargo, TReceipt>)",
           "Harbor.Pilot.Chart(ref long, int[,], (string, bool), byte*, int?, delegate*<int, "
           "long>)",
           "Harbor.Berth.Neighbour(int)",  // only the invoke map has it, behind a stub
       }) {
    EXPECT_TRUE(names.contains(name)) << name;
  }
}

TEST_F(NativeAot, NamesFramesAsTheRunningProgramDoes) {
  const OpenImage image(sample_.stripped);
  std::istringstream output(run({sample_.stripped}).out);
  int frames = 0;
  for (std::string line; std::getline(output, line);) {
    if (!line.starts_with("frame ")) continue;
    ++frames;
    const Rva start(hex_after(line, "frame "));
    const Method method = image->method_at(start).value();
    EXPECT_EQ(method.address, start);
    const std::string name = line.substr(line.rfind(' ') + 1);
    EXPECT_TRUE(contains(image->name_of(method),
                         name.empty() ? format("method_{:x}", start.value) : '.' + name));
  }
  EXPECT_GE(frames, 3);
}

TEST_F(NativeAot, AnswersOneQueryAsItsListDoes) {
  const OpenImage listed(sample_.stripped);
  const OpenImage fresh(sample_.stripped);
  const auto start_of = [](const std::optional<Method>& method) {
    return method ? method->address : Rva();
  };
  for (const Method& method : listed->methods()) {
    for (const Rva address :
         {method.address, method.address + method.size - 1, method.address + method.size}) {
      ASSERT_EQ(start_of(fresh->method_at(address)), start_of(listed->method_at(address)));
    }
  }
}

TEST_F(NativeAot, ReadsClausesAndFunclets) {
  const OpenImage image(sample_.stripped);
  const Method guide = image.method("Pilot.Guide");
  std::vector<Clause> clauses;
  image->clauses(guide, clauses);
  ASSERT_GE(clauses.size(), 3U);
  EXPECT_EQ(clauses[0].caught_type, "Harbor.AgroundException");
  EXPECT_EQ(clauses[1].kind, Clause::Kind::filter);
  EXPECT_EQ(clauses.back().kind, Clause::Kind::finally);
  const uint32_t call = hex_after(run({sample_.stripped}).out, "Guide(IVessel) + ") - 1;
  EXPECT_TRUE(clauses[0].protected_range.contains(call));

  MethodLayout layout;
  image->layout(guide, layout);
  EXPECT_EQ(layout.parts.size(), 5U);  // the body, a filter and three handlers
  EXPECT_EQ(layout.parts[1].range, clauses[0].handler);
  EXPECT_EQ(layout.parts.back().range.end, guide.size);
}

TEST_F(NativeAot, DumpsTypesStringsAndStatics) {
  const auto dump = [&](const char* table, const char* key) {
    return column(aotscope({"dump", "--json", sample_.stripped, table}), key);
  };
  const std::set<std::string> types = dump("types", "name");
  for (const char* name : {"Harbor.IVessel[]", "Harbor.Hold<double>", "System.Int32[,]",
                           "System.Collections.Generic.Dictionary<string, Berth[]>"}) {
    EXPECT_TRUE(types.contains(name)) << name;
  }
  EXPECT_TRUE(dump("strings", "text").contains("too deep for the écluse"));
  const std::set<std::string> data = dump("data", "name");
  for (const char* name :
       {"Harbor.Pilot.Passages", "typeof(Harbor.Berth)", "Harbor.IVessel slot 0"}) {
    EXPECT_TRUE(data.contains(name)) << name;
  }
}

TEST_F(NativeAot, TakesLinesAndInstantiationsFromTheDebugFile) {
  const OpenImage image(sample_.program);
  EXPECT_EQ(image->name_of(image.method(".Load<")),
            "Harbor.Hold<double>.Load<__Canon>(double, Func<double, __Canon>)");

  const std::string trace = run({sample_.program}).out;
  const auto line_at = [&](const std::string& name, uint32_t offset) {
    std::vector<SourceRow> rows;
    image->source_map()->rows(image.method("Pilot." + name), rows);
    return static_cast<int>(span_at(rows, offset).line);
  };
  EXPECT_EQ(line_at("Sound", hex_after(trace, "Sound(IVessel) + ") - 1),
            nativeaot_sample_line("throw"));
  EXPECT_EQ(line_at("Guide", hex_after(trace, "Guide(IVessel) + ") - 1),
            nativeaot_sample_line("sound"));
  EXPECT_TRUE(image.messages.empty());
}

TEST_F(NativeAot, RefusesTheDebugFileOfAnotherBuild) {
  Blob debug;
  debug.text(read_file(sample_.program + ".dbg"));
  debug.contents[ElfFile(debug.bytes()).build_id().file_offset()] ^= 1;
  const ScratchFolder folder;
  folder.add("Harbor.dbg", debug.contents);
  const Outcome listed =
      aotscope({"methods", folder.add("Harbor", read_file(sample_.program)), "Hold<"});
  EXPECT_EQ(listed.status, 0);
  EXPECT_TRUE(contains(listed.out, "Hold<TCargo>.Load"));
  EXPECT_TRUE(contains(listed.err, "Harbor.dbg"));
}

TEST_F(NativeAot, SaysThatADebugFileIsNotTheProgram) {
  const Outcome refused = aotscope({"methods", sample_.program + ".dbg"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(contains(refused.err, "debug file"));
}

TEST_F(NativeAot, ReadsAProgramThatLostItsSectionHeaders) {
  const std::string whole = read_file(sample_.stripped);
  const ScratchFolder folder;
  const std::string cut = folder.add("Harbor", whole.substr(0, whole.size() - 2000));
  const Outcome listed = aotscope({"methods", "--json", cut});
  EXPECT_EQ(listed.status, 3);
  EXPECT_TRUE(contains(listed.err, "cut short"));
  EXPECT_TRUE(listed.out == aotscope({"methods", "--json", sample_.stripped}).out);
}

}  // namespace
}  // namespace aotscope::test
