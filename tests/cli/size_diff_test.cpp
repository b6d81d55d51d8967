#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <sstream>

#include "support/nativeaot_sample.h"
#include "support/paths.h"
#include "support/run.h"
#include "tasks/diff_code.h"
#include "tasks/size_names.h"

namespace aotscope::test {
namespace {

using Sizes = std::map<std::string, int64_t>;
using Changes = std::map<std::string, std::string>;

std::string shop(const std::string& target = "net10-linux-x64") {
  return fixture("r2r/" + target + "/Shop.dll");
}

std::string edited_shop(const std::string& target = "net10-linux-x64") {
  return fixture("edited/" + target + "/Shop.dll");
}

int64_t size_of(const std::string& path) { return std::ssize(read_file(path)); }

Sizes sizes(const std::string& path, const std::string& levels, const std::string& top = "0") {
  Sizes rows;
  for (const Json& row : aotscope({"size", path, "--by", levels, "-n", top, "--json"}).records())
    rows[row["name"].text()] += row["bytes"].number();
  return rows;
}

int64_t total(const Sizes& rows) {
  int64_t sum = 0;
  for (const auto& row : rows) sum += row.second;
  return sum;
}

Changes changes(const std::string& before, const std::string& after) {
  Changes found;
  for (const Json& row : aotscope({"diff", before, after, "--json"}).records())
    found[row["name"].text()] = row["change"].text();
  return found;
}

// With a name in its metadata overwritten by another of the same length.
std::string renamed(const std::string& path, std::string_view from, std::string_view to) {
  std::string bytes = read_file(path);
  return bytes.replace(bytes.find(std::string(from) + '\0'), to.size(), to);
}

TEST(Size, RowsAddUpToTheFileHoweverTheyAreGrouped) {
  for (const Json& file : aotscope({"info", fixture("r2r"), "--json"}).records()) {
    const std::string path = file["path"].text();
    EXPECT_EQ(aotscope({"size", path}).status, 0) << path;
    EXPECT_EQ(total(sizes(path, "kind,part")), size_of(path)) << path;
    EXPECT_EQ(total(sizes(path, "assembly,namespace,type,generic,method,kind", "2")), size_of(path))
        << path;
  }
}

TEST(Size, CodeIsWhatTheCompilersMapSays) {
  const std::string map = read_file(fixture("r2r/net10-linux-x64/methods.r2rmap"));
  std::map<uint64_t, int64_t> bodies;
  std::istringstream lines(map);
  uint64_t address = 0;
  int64_t size = 0;
  for (std::string name; lines >> std::hex >> address >> size && std::getline(lines, name);) {
    if (address < 0xfffffff0) bodies[address] = size;
  }
  int64_t code = 0;
  for (const auto& body : bodies) code += body.second;
  EXPECT_GT(code, 0);
  EXPECT_EQ(sizes(shop(), "kind")["code"], code);
}

TEST(Size, LittleIsUnexplainedOnAnyCpu) {
  for (const char* target : {"net10-linux-x64", "net10-linux-arm64", "net10-linux-arm",
                             "net10-windows-x86", "net8-windows-x86", "net11-linux-x64"}) {
    EXPECT_LT(sizes(shop(target), "kind")["unexplained"], size_of(shop(target)) / 50) << target;
  }
}

TEST(Size, CompilingKeepsTheIl) {
  const Sizes plain = sizes(shop("il"), "kind");
  EXPECT_FALSE(plain.contains("code"));
  EXPECT_EQ(sizes(shop(), "kind").at("IL"), plain.at("IL"));
  // A tiny header; then ldarg.0, ldc.i4.2, mul and ret.
  EXPECT_EQ(sizes(fixture("r2r/il/Units.dll"), "method")["Units.Tax.Twice(int)"], 5);
}

TEST(Size, AppendedBytesAreUnexplained) {
  const ScratchFolder folder;
  const std::string longer = folder.add("Shop.dll", read_file(shop()) + std::string(1000, 'x'));
  EXPECT_EQ(sizes(longer, "kind")["unexplained"], sizes(shop(), "kind")["unexplained"] + 1000);
}

TEST(Size, SumsInstancesUnderTheirDefinitionAndNestedTypesUnderTheOutermost) {
  std::set<std::string> instances;
  for (const Json& row :
       aotscope({"size", shop(), "--by", "namespace,type,generic,method", "--json"}).records()) {
    if (!row.has("method") || row["method"].text().find(".Put<") == std::string::npos) continue;
    EXPECT_EQ(row["namespace"].text(), "Shop");
    EXPECT_EQ(row["type"].text(), "Shop.Shelf<>");
    EXPECT_EQ(row["generic"].text(),
              "Shop.Shelf<TKey>.Row<TValue>.Put<TExtra>(TKey, List<TValue>, TExtra)");
    instances.insert(row["name"].text());
  }
  EXPECT_TRUE(instances.contains("Shop.Shelf<int>.Row<byte>.Put<long>(int, List<byte>, long)"));
}

TEST(Size, TellsTheAssembliesOfACompositeApart) {
  const Sizes rows = sizes(fixture("r2r/net10-linux-x64-composite/app.r2r.dll"), "assembly");
  EXPECT_GT(rows.at("Shop.dll"), rows.at("Units.dll"));
}

TEST(Size, ErasesTypeArgumentsButNotCompilerMadeNames) {
  EXPECT_EQ(erase_arguments("A.Map<int, List<(int, int)>>.Add<int[,]>(int)"), "A.Map<,>.Add<>");
  EXPECT_EQ(erase_arguments("A.B.<>c.<<Main>$>b__0_0(int)"), "A.B.<>c.<<Main>$>b__0_0");
}

TEST(Size, ANameCannotBecomeAFormulaOrLeaveItsCell) {
  const ScratchFolder folder;
  for (const std::string start : {"=", "+", "-", "@"}) {
    const std::string path = folder.add(
        "Units.dll", renamed(fixture("r2r/il/Units.dll"), "Units.dll", start + "\"a\",b.dl"));
    EXPECT_TRUE(contains(aotscope({"size", path, "--by", "assembly", "--csv"}).out,
                         "\n\"'" + start + "\"\"a\"\",b.dl\","));
  }
}

TEST(Size, RefusesAWrongLevel) {
  const Outcome outcome = aotscope({"size", shop(), "--by", "kind,colour"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.err, "'colour' is none of kind, part"));
}

TEST(Size, NativeAotAddsUp) {
  REQUIRE_PROGRAM("dotnet");
  const NativeAotSample& sample = nativeaot_sample();
  EXPECT_EQ(total(sizes(sample.stripped, "kind,assembly,type")), size_of(sample.stripped));
  EXPECT_TRUE(sizes(sample.stripped, "type").contains("Harbor.Pilot"));
  const Sizes assemblies = sizes(sample.stripped, "assembly");
  EXPECT_TRUE(assemblies.contains("[native code]"));
  EXPECT_LT(assemblies.at("Harbor"), assemblies.at("System.Private.CoreLib"));
}

TEST(Size, OatAndVdexFilesAddUp) {
  for (const Json& file : aotscope({"info", fixture("art"), "--json"}).records()) {
    const std::string path = file["path"].text();
    EXPECT_EQ(total(sizes(path, "kind,assembly,package,type,method")), size_of(path)) << path;
    EXPECT_TRUE(sizes(path, "kind").contains(path.ends_with(".vdex") ? "dex" : "GC info")) << path;
  }
}

TEST(Diff, DebugSectionsChangeNoOatMethod) {
  const Outcome outcome =
      aotscope({"diff", fixture("art/230-arm64/probe.odex"),
                fixture("art/230-arm64/probe-dwarf.odex"), "--summary", "--json"});
  const Json file = outcome.records().at(0);
  EXPECT_GT(file["unchanged"].number(), 0);
  EXPECT_EQ(file["added"].number() + file["removed"].number() + file["changed"].number(), 0);
  EXPECT_EQ(file["new_size"].number(), size_of(fixture("art/230-arm64/probe-dwarf.odex")));
}

TEST(SizeAndDiff, SurviveDamage) {
  const ScratchFolder folder;
  const std::string sound = read_file(shop());
  std::mt19937 random(9);
  for (int round = 0; round < 24; ++round) {
    std::string bytes = sound;
    for (int i = 0; i < 30; ++i)
      bytes[0x400 + random() % (bytes.size() - 0x400)] = static_cast<char>(random());
    if (round % 4 == 0) bytes.resize(bytes.size() - random() % 3000);
    const std::string path = folder.add("Shop.dll", bytes);
    if (const Sizes rows = sizes(path, "assembly,type,method,kind"); !rows.empty()) {
      EXPECT_EQ(total(rows), std::ssize(bytes)) << round;
    }
    EXPECT_GE(aotscope({"diff", shop(), path, "Shop", "-y"}).status, 0) << round;
  }
}

// tools/remake-r2r-fixtures edits the getter of Item.Price, and adds Cart.Close.
TEST(Diff, ReportsAnEditedMethodAndThoseThatInlineItAndNoOther) {
  const Changes expected = {{"Shop.Item.get_Price()", "changed"},
                            {"Shop.Cart.<>c.<Total>b__4_0(Item)", "changed"},
                            {"Shop.Cart.Total(IPriced, Item)", "changed"},
                            {"Shop.Cart.CountFree(Item[])", "changed"},
                            {"Shop.Cart.Close()", "added"}};
  for (const std::string target :
       {"net10-linux-x64", "net10-linux-arm64", "net10-linux-arm", "net10-windows-x86"}) {
    EXPECT_EQ(changes(shop(target), edited_shop(target)), expected) << target;
  }
  EXPECT_EQ(changes(edited_shop(), shop())["Shop.Cart.Close()"], "removed");
}

TEST(Diff, SeesAChangedConstantOutsideTheCode) {
  const ScratchFolder folder;
  const double rate = 0.95;
  const std::string stored(reinterpret_cast<const char*>(&rate), sizeof rate);
  for (const char* target : {"net10-linux-x64", "net10-linux-arm64", "net10-windows-x86"}) {
    std::string bytes = read_file(shop(target));
    for (size_t at = 0; (at = bytes.find(stored, at)) != std::string::npos;) bytes[at] ^= 1;
    EXPECT_EQ(changes(shop(target), folder.add("Shop.dll", bytes)),
              (Changes{{"Shop.Cart.Discount(int, double)", "changed"}}))
        << target;
  }
}

TEST(Diff, SeesThatACallLeadsElsewhereThoughItsBytesAreTheSame) {
  const ScratchFolder folder;
  EXPECT_EQ(changes(shop(), folder.add("Shop.dll", renamed(shop(), "Charge", "Debit_"))),
            (Changes{{"Shop.Cart.Charge(string)", "removed"},
                     {"Shop.Cart.Debit_(string)", "added"},
                     {"Shop.Cart.Pay(string)", "changed"}}));
}

TEST(Diff, ComparesWhereTheColdPartStarts) {
  const std::string split = fixture("r2r/net10-linux-x64-split/Split.dll");
  EXPECT_TRUE(contains(aotscope({"diff", shop(), split, "InRange"}).out, "+; cold part at L"));
  EXPECT_EQ(changes(split, split), Changes());
}

TEST(Diff, MatchesMethodsWhoseNamesRepeat) {
  const ScratchFolder folder;
  const std::string twins =
      folder.add("Shop.dll", renamed(shop(), "Greet", std::string_view("Pay\0", 4)));
  EXPECT_EQ(changes(twins, twins), Changes());
  EXPECT_EQ(changes(twins, shop()),
            (Changes{{"Shop.Cart.Pay(string)", "removed"}, {"Shop.Cart.Greet(string)", "added"}}));
}

TEST(Diff, IgnoresNumbersThatShiftInNames) {
  const auto stable = [](std::string_view name) {
    Text text;
    append_stable_name(name, text);
    return text.str();
  };
  EXPECT_EQ(stable("A.<>c__DisplayClass12_0.<F>b__1()"),
            stable("A.<>c__DisplayClass3_0.<F>b__1()"));
  EXPECT_NE(stable("A.<>c__DisplayClass3_0.<F>b__1()"), stable("A.<>c__DisplayClass3_1.<F>b__1()"));
  EXPECT_EQ(stable("A.<F>g__Local|7_0()"), stable("A.<F>g__Local|8_0()"));
  EXPECT_EQ(stable("method_1f00"), stable("method_2a40"));
  EXPECT_EQ(stable("boot image+0x39ad8"), stable("boot image+0x637c8"));
  EXPECT_EQ(stable("typeof(List<type_269d18>)"), stable("typeof(List<type_29bd18>)"));
  EXPECT_NE(stable("A.type_1000"), stable("A.type_2000"));
  EXPECT_NE(stable("A.F__1()"), stable("A.F__2()"));
  EXPECT_NE(stable("\"A.<F>d__1\""), stable("\"A.<F>d__2\""));
}

TEST(Diff, LinesOfEachSideAreThatSidesInstructions) {
  const Json diff =
      aotscope({"diff", shop(), edited_shop(), "CountFree", "--json"}).records().at(0);
  for (const auto& [key, path] :
       {std::pair("old_address", shop()), {"new_address", edited_shop()}}) {
    std::vector<uint64_t> listed;
    std::vector<uint64_t> compared;
    for (const Json& line :
         aotscope({"disasm", path, "CountFree", "--json"}).records().at(0)["instructions"].items())
      listed.push_back(line["address"].hex());
    for (const Json& line : diff["lines"].items()) {
      if (line.has(key)) compared.push_back(line[key].hex());
    }
    EXPECT_EQ(compared, listed);
  }
  const std::vector<Json> lines = diff["lines"].items();
  EXPECT_LE(std::ranges::count_if(lines, [](const Json& line) { return line.has("change"); }), 4);
}

TEST(Diff, ShowsListingsUnifiedAndSideBySide) {
  const std::string unified = aotscope({"diff", shop(), edited_shop(), "Item.get_Price"}).out;
  const size_t added = unified.find("\n+");
  ASSERT_NE(added, std::string::npos);
  EXPECT_TRUE(contains(unified.substr(added, unified.find('\n', added + 1) - added), "eax, 0x7"));
  const std::string beside =
      aotscope({"diff", shop(), edited_shop(), "Item.get_Price", "-y", "-W", "100"}).out;
  const size_t mark = beside.find(" > ");
  EXPECT_EQ(mark - beside.rfind('\n', mark), 49U);
  EXPECT_EQ(aotscope({"diff", shop(), edited_shop(), "NoSuchMethod"}).status, 1);
}

TEST(Diff, ExitsWithOneOnlyWhenAsked) {
  EXPECT_EQ(aotscope({"diff", shop(), edited_shop()}).status, 0);
  EXPECT_EQ(aotscope({"diff", shop(), edited_shop(), "--exit-code"}).status, 1);
  EXPECT_EQ(aotscope({"diff", shop(), edited_shop(), "--exit-code", "Greet"}).status, 0);
  EXPECT_EQ(aotscope({"diff", shop(), shop(), "--exit-code"}).status, 0);
}

TEST(Diff, KeepsToABudget) {
  const ScratchFolder folder;
  const std::string longer = folder.add("Shop.dll", read_file(shop()) + std::string(1024, 'x'));
  const std::pair<const char*, int> cases[] = {{"1024", 0}, {"1023", 1}, {"1KiB", 0},
                                               {"1kB", 1},  {"50%", 0},  {"1%", 1},
                                               {"lots", 2}, {"nan", 2},  {"", 2}};
  for (const auto& [budget, status] : cases)
    EXPECT_EQ(aotscope({"diff", shop(), longer, "--max-growth", budget}).status, status) << budget;
  EXPECT_EQ(aotscope({"diff", longer, shop(), "--max-growth", "0"}).status, 0);
  EXPECT_TRUE(contains(aotscope({"diff", shop(), longer, "--max-growth", "0", "--markdown"}).out,
                       "**Over budget: grew by 1,024 bytes"));
}

TEST(Diff, MarkdownKeepsANameInItsCell) {
  const ScratchFolder folder;
  const std::string odd = folder.add("Shop.dll", renamed(shop(), "Greet", "a`|\nb"));
  EXPECT_TRUE(contains(aotscope({"diff", shop(), odd, "--markdown"}).out,
                       "| `Shop.Cart.a'\\|\\x0ab(string)` | added |"));
}

TEST(Diff, PairsTheFilesOfTwoFoldersByPath) {
  const ScratchFolder before;
  const ScratchFolder after;
  before.add("lib/Shop.dll", read_file(shop()));
  after.add("lib/Shop.dll", read_file(edited_shop()));
  before.add("Units.dll", read_file(fixture("r2r/il/Units.dll")));
  after.add("notes.txt", "not code");
  Changes files;
  for (const Json& row :
       aotscope({"diff", before.path() + "/", after.path(), "--summary", "--json"}).records())
    files[row["name"].text()] = row["change"].text();
  EXPECT_EQ(
      files,
      (Changes{{"lib/Shop.dll", "changed"}, {"Units.dll", "removed"}, {"notes.txt", "added"}}));
  EXPECT_EQ(aotscope({"diff", before.path(), shop()}).status, 2);
}

TEST(Diff, ABudgetCountsTheOtherFilesOfAFolderToo) {
  const ScratchFolder before;
  const ScratchFolder after;
  before.add("Shop.dll", read_file(shop()));
  after.add("Shop.dll", read_file(shop()));
  after.add("native/library.so", std::string(2000, 'x'));
  EXPECT_EQ(aotscope({"diff", before.path(), after.path(), "--max-growth", "2000"}).status, 0);
  EXPECT_EQ(aotscope({"diff", before.path(), after.path(), "--max-growth", "1999"}).status, 1);
}

TEST(Diff, SaysWhenAFileHasNoCode) {
  EXPECT_TRUE(contains(aotscope({"diff", shop("net10-linux-x64-composite"), shop()}).err,
                       "its code is in app.r2r.dll"));
  EXPECT_EQ(aotscope({"diff", shop("il"), shop("il"), "--exit-code"}).status, 2);
}

TEST(Diff, ComparesOtherCpusBySizeAndSaysSo) {
  EXPECT_TRUE(contains(aotscope({"diff", shop(), shop("net10-linux-arm64")}).out,
                       "Compared by size only: x64 and arm64."));
  const auto rows = aotscope({"diff", shop(), shop("net10-linux-arm64"), "--json"}).records();
  ASSERT_FALSE(rows.empty());
  for (const Json& row : rows) {
    EXPECT_TRUE(row["by_size_only"].flag());
    EXPECT_NE(row["old_size"].number(), row["new_size"].number());
  }
}

}  // namespace
}  // namespace aotscope::test
