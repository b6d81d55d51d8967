#include <filesystem>
#include <map>
#include <set>

#include "base/format.h"
#include "support/open.h"
#include "support/r2r_sample.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

using Names = std::vector<std::string>;

Names selected(const Names& selectors) {
  Names arguments = {"methods", shop_sample(), "--json"};
  arguments.insert(arguments.end(), selectors.begin(), selectors.end());
  Names names;
  for (const Json& method : aotscope(arguments).records()) names.push_back(method["name"].text());
  return names;
}

std::vector<Json> rows_of(const std::string& path, const std::string& table) {
  const Outcome outcome = aotscope({"dump", path, table, "--json", "--symbols", fixture("r2r/il")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.records();
}

Json row_with(const std::vector<Json>& rows, std::string_view key, std::string_view value) {
  for (const Json& row : rows) {
    if (row.has(key) && row[key].text() == value) return row;
  }
  throw std::runtime_error("no row has " + std::string(value));
}

TEST(Info, SaysWhatEachFileOfAFolderIsFor) {
  std::map<std::string, std::string> found;
  for (const Json& file : aotscope({"info", fixture("r2r"), "--json"}).records()) {
    std::string& summary = found[file["path"].text().substr(fixture("r2r/").size())] =
        file["kind"].text();
    if (file.has("arch"))
      summary += format(" {} {} {}", file["os"].text(), file["arch"].text(),
                        file["format_version"].text());
  }
  EXPECT_EQ(found["il/Shop.dll"], "il-only");
  EXPECT_EQ(found["net10-linux-x64/Shop.dll"], "r2r linux x64 16.0");
  EXPECT_EQ(found["net10-linux-arm/Shop.dll"], "r2r linux arm 16.0");
  EXPECT_EQ(found["net8-windows-x86/Shop.dll"], "r2r windows x86 9.1");
  EXPECT_EQ(found["net10-linux-x64-composite/app.r2r.dll"], "r2r-composite linux x64 16.0");
  EXPECT_EQ(found["net10-linux-x64-composite/Units.dll"], "r2r-component linux x64 16.0");
  EXPECT_EQ(found["net11-osx-arm64-macho/app.r2r.o"], "r2r-composite macos arm64 26.1");
  EXPECT_FALSE(found.contains("il/Shop.pdb"));
}

TEST(Info, NamesTheCompilerTheFlagsAndTheSections) {
  const Outcome info = aotscope({"info", fixture("r2r/net11-osx-arm64-macho/app.r2r.o")});
  for (const char* part :
       {"Crossgen2", ".NET 11", "nonshared-pinvoke-stubs", "ComponentAssemblies"}) {
    EXPECT_TRUE(contains(info.out, part));
  }
}

TEST(Info, GoesOnAfterAFileThatCannotBeRead) {
  const Outcome info = aotscope({"info", "no-such-file", shop_sample(), "--json"});
  EXPECT_EQ(info.status, 2);
  EXPECT_EQ(info.records().size(), 1U);
}

TEST(Methods, AFileWithoutCodeSaysWhy) {
  const Outcome il = aotscope({"methods", fixture("r2r/il/Shop.dll")});
  EXPECT_EQ(il.status, 0);
  EXPECT_EQ(il.out, "");
  EXPECT_TRUE(contains(il.err, "IL-only"));

  const std::string component = shop_sample("net10-linux-x64-composite");
  EXPECT_TRUE(contains(aotscope({"methods", component}).err, "its code is in app.r2r.dll"));
  EXPECT_EQ(aotscope({"info", component, "--json"}).records().at(0)["owner"].text(), "app.r2r.dll");
}

TEST(Selectors, ChooseByNameGlobTokenAndAddress) {
  const Names totals = {"Shop.Cart.Total(int)", "Shop.Cart.Total(IPriced, Item)"};
  EXPECT_EQ(selected({"Cart.Total"}), totals);
  EXPECT_EQ(selected({"cart.total"}), totals);
  EXPECT_EQ(selected({"Cart.total"}), Names{});
  EXPECT_EQ(selected({"Shop.C?rt.T*l"}), totals);
  EXPECT_EQ(selected({"Shelf.Make"}), Names{"Shop.Shelf<__Canon>.Make(int)"});
  EXPECT_EQ(selected({"*(Item[])"}), Names{"Shop.Cart.CountFree(Item[])"});
  EXPECT_EQ(selected({"(byte*, char*)"}), Names{"Shop.Stock.Mix(byte*, char*)"});
  EXPECT_EQ(selected({"0x06000007", "0X06000006", "Total(int)"}), totals);

  const Method pay = OpenImage(shop_sample()).method("Cart.Pay");
  const std::string last_byte = format("@{:#x}", pay.address.value + pay.size - 1);
  EXPECT_EQ(selected({last_byte}), Names{"Shop.Cart.Pay(string)"});
  EXPECT_EQ(selected({last_byte, "0x06000006"}), (Names{totals[0], "Shop.Cart.Pay(string)"}));
}

TEST(Selectors, NoMatchExitsWithOneAndSuggestsNearNames) {
  const Outcome typo = aotscope({"methods", shop_sample(), "Cart.Totle"});
  EXPECT_EQ(typo.status, 1);
  EXPECT_TRUE(contains(typo.err, "did you mean Shop.Cart.Total?"));
  EXPECT_EQ(aotscope({"methods", shop_sample(), "@0x10"}).status, 1);
  EXPECT_EQ(aotscope({"methods", shop_sample(), "@main"}).status, 2);
}

TEST(Usage, HelpHasExamplesAndMistakesExitWithTwo) {
  EXPECT_TRUE(contains(aotscope({"--help"}).out, "aotscope disasm Shop.dll"));
  EXPECT_TRUE(contains(aotscope({"help", "methods"}).out, "aotscope methods Shop.dll"));
  for (const Names& mistake :
       {Names{}, Names{"method"}, Names{"methods"}, Names{"info", shop_sample(), "--colour"},
        Names{"info", shop_sample(), "--color", "red"}, Names{"dump", shop_sample(), "import"}}) {
    const Outcome outcome = aotscope(mistake);
    EXPECT_EQ(outcome.status, 2) << testing::PrintToString(mistake);
    EXPECT_EQ(outcome.out, "");
    EXPECT_NE(outcome.err, "");
  }
}

TEST(Output, HasColourOnlyWhenAskedOrOnATerminal) {
  EXPECT_FALSE(contains(aotscope({"methods", shop_sample()}).out, "\x1b"));
  EXPECT_TRUE(contains(aotscope({"methods", shop_sample(), "--color", "always"}).out, "\x1b["));
  EXPECT_FALSE(
      contains(aotscope({"methods", shop_sample(), "--color=always", "--json"}).out, "\x1b"));
}

TEST(Output, NeverReplacesAnInputAndIsNotLeftByAFailure) {
  const EditableImage copy;
  const std::string path = copy.save();
  EXPECT_EQ(aotscope({"methods", path, "-o", path}).status, 2);
  EXPECT_EQ(aotscope({"methods", shop_sample(), "--symbols", path, "-o", path}).status, 2);
  EXPECT_EQ(read_file(path), copy.bytes);

  const ScratchFolder folder;
  const std::string out = folder.path() + "/out";
  EXPECT_EQ(aotscope({"methods", "no-such-file", "-o", out}).status, 2);
  EXPECT_EQ(aotscope({"info", "no-such-file", "-o", out}).status, 2);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(aotscope({"methods", path, "-o", out}).status, 0);
  EXPECT_EQ(read_file(out), aotscope({"methods", path}).out);
}

TEST(Output, AFullDiskIsAnErrorAndAClosedPipeIsNot) {
  const Outcome full = aotscope({"methods", shop_sample(), "-o", "/dev/full"});
  EXPECT_EQ(full.status, 2);
  EXPECT_TRUE(contains(full.err, "No space left"));

  const Outcome closed = run({"bash", "-c", R"(exec 3> >(true); wait $!; "$0" methods "$1" >&3)",
                              program_path(), shop_sample()});
  EXPECT_EQ(closed.status, 0);
  EXPECT_EQ(closed.err, "");
}

TEST(Dump, PrintsEveryTableOfEverySample) {
  for (const Json& file : aotscope({"info", fixture("r2r"), "--json"}).records()) {
    if (file["methods"].number() == 0) continue;
    const Outcome all =
        aotscope({"dump", file["path"].text(), "all", "--json", "--symbols", fixture("r2r/il")});
    EXPECT_EQ(all.status, 0) << all.err;
    std::set<std::string> tables;
    for (const Json& row : all.records()) tables.insert(row["table"].text());
    for (const char* table :
         {"sections", "functions", "imports", "fixups", "types", "unwind", "eh"}) {
      EXPECT_TRUE(tables.contains(table)) << file["path"].text() << " has no " << table;
    }
  }
}

TEST(Dump, ListsTheFixupsTypesAndInlinesOfTheSource) {
  const Json greet = row_with(rows_of(shop_sample(), "fixups"), "name", "Shop.Cart.Greet(string)");
  EXPECT_EQ(row_with(greet["fixups"].items(), "name", R"("\u001b[31m")")["kind"].text(),
            "StringHandle");
  EXPECT_EQ(row_with(rows_of(shop_sample(), "types"), "name", "Shop.Item")["token"].text(),
            "0x02000003");
  EXPECT_NO_THROW(
      row_with(rows_of(shop_sample(), "types"), "name", "Shop.Shelf<TKey>.Row<TValue>"));

  const Json price = row_with(rows_of(shop_sample(), "inlines"), "name", "Shop.Item.get_Price()");
  EXPECT_NO_THROW(row_with(price["inlined_into"].items(), "name", "Shop.Cart.CountFree(Item[])"));
}

TEST(Dump, FollowsInliningAndComponentsAcrossAssemblies) {
  const std::string composite = fixture("r2r/net10-linux-x64-composite/app.r2r.dll");
  for (const std::string& path : {composite, shop_sample("net10-linux-x64-bubble"),
                                  shop_sample("net10-linux-x64-crossmodule")}) {
    const Json twice = row_with(rows_of(path, "inlines"), "name", "Units.Tax.Twice(int)");
    EXPECT_EQ(twice["inlined_into"].items().at(0)["name"].text(), "Shop.Cart.Total(IPriced, Item)");
  }

  const Json units = aotscope({"info", fixture("r2r/il/Units.dll"), "--json"}).records().at(0);
  EXPECT_EQ(row_with(rows_of(composite, "components"), "assembly", "Units")["mvid"].text(),
            units["mvid"].text());
}

TEST(Dump, RelocationsAreThoseThatLlvmReads) {
  REQUIRE_PROGRAM("llvm-readobj-19");
  const std::string path = shop_sample("net10-windows-x86");
  const std::string theirs = run({"llvm-readobj-19", "--coff-basereloc", path}).out;
  size_t count = 0;
  for (size_t at = 0; (at = theirs.find("HIGHLOW", at + 1)) != std::string::npos;) ++count;
  const std::vector<Json> ours = rows_of(path, "relocs");
  EXPECT_EQ(ours.size(), count);
  for (const Json& row : ours)
    EXPECT_TRUE(contains(theirs, format("Address: 0x{:X}\n", row["address"].hex())));
  EXPECT_NO_THROW(row_with(ours, "name", "System.Console.WriteLine(string)"));
}

}  // namespace
}  // namespace aotscope::test
