#include <algorithm>

#include <gtest/gtest.h>

#include "base/format.h"
#include "support/browser.h"
#include "support/core_builder.h"
#include "support/r2r_sample.h"
#include "support/run.h"

namespace aotscope {
namespace {

using test::aotscope;
using test::Browser;
using test::contains;
using test::Json;
using test::Outcome;
using test::shop_sample;

// It carries its PDB and its source.
std::string sample_with_source() { return shop_sample("net10-linux-x64-embedded"); }

// In Cart.Charge: cmp dword ptr [rdi + 8], 16.
constexpr std::string_view length_check = "\x83\x7f\x08\x10";

class Report : public testing::Test {
 protected:
  // Returns the page's URL.
  std::string write_report(std::vector<std::string> inputs) {
    const std::string path = format("{}/report{}.html", folder.path(), ++count_);
    inputs.insert(inputs.begin(), {"report", "-o", path});
    const Outcome outcome = aotscope(inputs);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return "file://" + path;
  }

  test::ScratchFolder folder;

 private:
  int count_ = 0;
};

TEST_F(Report, IsOneFileThatIsTheSameForAnyNumberOfThreads) {
  const Outcome outcome = aotscope({"report", shop_sample(), "-j", "1"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.out.starts_with("<!doctype html>"));
  EXPECT_TRUE(contains(outcome.out, "default-src 'none'"));
  EXPECT_FALSE(contains(outcome.out, "unsafe-inline"));
  EXPECT_FALSE(contains(outcome.err, "\r"));
  EXPECT_EQ(outcome.out, aotscope({"report", shop_sample(), "-j", "3"}).out);
}

TEST_F(Report, RefusesWhatItCannotDoAndLeavesTheOutputAlone) {
  const std::string page = folder.add("old.html", "old");
  for (const std::string& input : {folder.add("notes.txt", "text"), folder.path() + "/none"}) {
    const Outcome outcome = aotscope({"report", input, "-o", page});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(contains(outcome.err, input));
  }
  EXPECT_EQ(aotscope({"report", shop_sample(), "--json", "-o", page}).status, 2);
  EXPECT_EQ(test::read_file(page), "old");

  const std::string copy = folder.add("Shop.dll", test::read_file(shop_sample()));
  EXPECT_EQ(aotscope({"report", shop_sample(), copy, "-o", copy}).status, 2);
  EXPECT_EQ(test::read_file(copy), test::read_file(shop_sample()));
}

TEST_F(Report, TakesEveryKindOfImage) {
  for (const char* name : {"net10-linux-arm/Shop.dll", "net10-windows-x86/Shop.dll", "il/Shop.dll",
                           "net10-linux-x64-split/Split.dll", "net11-osx-arm64-macho/app.r2r.o",
                           "net10-linux-x64-composite/app.r2r.dll"}) {
    const Outcome outcome = aotscope({"report", test::fixture(format("r2r/{}", name))});
    EXPECT_EQ(outcome.status, 0) << name << ": " << outcome.err;
    EXPECT_TRUE(contains(outcome.out, R"(id="index")")) << name;
  }
}

TEST_F(Report, TheMouseAndTheKeysLeadFromTheMapToCallsAndCallers) {
  REQUIRE_PROGRAM("chromium");
  Browser browser;
  browser.open(write_report({sample_with_source()}));
  browser.click(".cell.group", "Shop");
  ASSERT_TRUE(browser.shows("#crumbs a:nth-child(2)", "Shop"));
  browser.click(".cell", "Pay(string)");
  ASSERT_TRUE(browser.shows("h2", "Shop.Cart.Pay(string)"));
  EXPECT_TRUE(browser.shows(".origin", "Charge(card);"));
  EXPECT_TRUE(browser.shows(".cell.chosen", "Pay(string)"));

  browser.click(".code a.method", "Shop.Cart.Charge(string)");
  ASSERT_TRUE(browser.shows(".origin", "if (card.Length != 16)"));
  EXPECT_TRUE(browser.shows(".callers summary", "1 caller"));
  browser.click(".code a.label", "L1");
  EXPECT_TRUE(browser.shows(".marked", ""));
  const std::string link = browser.evaluate("location.href");
  const std::string marked = browser.evaluate("document.querySelector('.marked').textContent");
  browser.click(".callers a", "Shop.Cart.Pay(string)");
  EXPECT_TRUE(browser.shows("h2", "Pay"));

  browser.press("/");
  browser.type("ipriced TOTAL");
  EXPECT_TRUE(browser.shows("#count", "1 of "));
  browser.press("Enter");
  EXPECT_TRUE(browser.shows("h2", "Shop.Cart.Total(IPriced, Item)"));
  const std::string background = "getComputedStyle(document.body).backgroundColor";
  const std::string first_theme = browser.evaluate(background);
  browser.press("t");
  EXPECT_NE(browser.evaluate(background), first_theme);
  browser.press("Escape");
  EXPECT_TRUE(browser.shows("#overview:not(.strip)", ""));

  browser.open(link);
  EXPECT_TRUE(browser.shows(".marked", marked));
  browser.evaluate("location.hash = 'method=Gone()'");
  EXPECT_TRUE(browser.shows("#detail", "nothing of that name"));
  EXPECT_EQ(browser.faults(), std::vector<std::string>{});
}

// For each instruction, the slots whose bars are drawn beside it, and then '<' if an arrow ends
// there.
constexpr const char* drawn_beside_the_code = R"js(
  [...document.querySelectorAll(".code .row > a.dim")].map(({parentNode: row}) => {
    const y = row.getBoundingClientRect().y - row.parentNode.getBoundingClientRect().y + 10;
    const slots = [...document.querySelectorAll(".lanes .slot:not(.always)")].filter(
        (slot) => slot.isPointInStroke(new DOMPoint(slot.getBBox().x, y)));
    const tip = new DOMPoint(document.querySelector(".arrows").clientWidth - 4.5, y - 2.6);
    const isTarget = [...document.querySelectorAll(".arrow")].some((arrow) => arrow.isPointInStroke(tip));
    return slots.map((slot) => slot.textContent + " ").sort().join("") + (isTarget ? "<\n" : "\n");
  }).join(""))js";

std::string listed_beside_the_code(const Json& method) {
  std::string lines;
  for (const Json& instruction : method["instructions"].items()) {
    std::vector<std::string> slots;
    if (instruction.has("live")) {
      for (const Json& slot : instruction["live"].items()) slots.push_back(slot.text() + " ");
    }
    std::ranges::sort(slots);
    for (const std::string& slot : slots) lines += slot;
    lines += instruction.has("label") ? "<\n" : "\n";
  }
  return lines;
}

TEST_F(Report, LanesAndArrowsLieBesideTheInstructionsThatDisasmGivesThem) {
  REQUIRE_PROGRAM("chromium");
  Browser browser;
  browser.open(write_report({sample_with_source()}));
  // A loop that may be stopped anywhere, and calls at which it may be stopped.
  for (const char* name : {"Shop.Cart.CountFree(Item[])", "Shop.Cart.Total(int)"}) {
    const std::string expected = listed_beside_the_code(
        aotscope({"disasm", "--json", sample_with_source(), name}).records().at(0));
    ASSERT_TRUE(contains(expected, " \n") && contains(expected, "<")) << name;
    browser.evaluate(format("location.hash = new URLSearchParams({{method: '{}'}})", name));
    ASSERT_TRUE(browser.shows("h2", name));
    EXPECT_EQ(browser.evaluate(drawn_beside_the_code), expected) << name;
  }
  EXPECT_EQ(browser.faults(), std::vector<std::string>{});
}

TEST_F(Report, TwoBuildsShowTheirChangesAndMarkupInANameStaysText) {
  REQUIRE_PROGRAM("chromium");
  std::string edited = test::read_file(shop_sample());
  edited.replace(edited.find("CountFree"), 9, "</script>");
  edited.replace(edited.find("Reprice"), 7, "<img>\x1e\x04");
  edited.at(edited.find(length_check) + 3) = 15;
  Browser browser;
  browser.open(write_report({shop_sample(), folder.add("<img src=x>{{script}}.dll", edited)}));
  EXPECT_TRUE(browser.shows("h1", "<img src=x>{{script}}.dll"));
  EXPECT_TRUE(browser.shows("#totals", "2 methods added"));
  EXPECT_TRUE(browser.shows("#totals", "2 methods removed"));
  EXPECT_TRUE(browser.shows("#totals", "1 method changed"));
  EXPECT_TRUE(browser.shows("#rows a", R"(<img>\x1e\x04)"));

  browser.click("#rows a", "Charge(string)");
  EXPECT_TRUE(browser.shows(".deleted", "0x8], 0x10"));
  EXPECT_TRUE(browser.shows(".inserted", "0x8], 0xf"));
  browser.click("#rows a", "</script>");
  ASSERT_TRUE(browser.shows("h2", "Shop.Cart.</script>(Item[])"));
  browser.click(".title a", "full listing");
  EXPECT_TRUE(browser.shows(".lane-names", "rdi"));
  EXPECT_EQ(browser.evaluate("document.images.length"), "0");

  browser.open(write_report({shop_sample(), shop_sample("net10-linux-arm64")}));
  EXPECT_TRUE(browser.shows("#totals", "Compared by size only"));
  EXPECT_EQ(browser.faults(), std::vector<std::string>{});
}

TEST_F(Report, MethodsOfOneNameShareACellAndStayApartInLinks) {
  REQUIRE_PROGRAM("chromium");
  std::string namesakes = test::read_file(shop_sample());
  namesakes.replace(namesakes.find("Greet"), 5, "Twin\0", 5);
  namesakes.replace(namesakes.find("Charge"), 5, "Twin\0", 5);
  std::string edited = namesakes;
  edited.at(edited.find(length_check) + 3) = 15;
  Browser browser;
  browser.open(
      write_report({folder.add("a/Shop.dll", namesakes), folder.add("b/Shop.dll", edited)}));
  browser.click("#rows a", "Twin(string)");
  browser.click(".title a", "full listing");
  EXPECT_TRUE(browser.shows(".title", "2 methods have this name"));
  EXPECT_TRUE(browser.shows(".row", "0x8], 0xf"));
  browser.click(".cell.chosen", "Twin(string)");
  EXPECT_TRUE(browser.shows(".row", "Hello"));
  EXPECT_EQ(browser.faults(), std::vector<std::string>{});
}

TEST_F(Report, ADumpShowsEachDistinctStackOnce) {
  REQUIRE_PROGRAM("chromium");
  test::CoreBuilder core;
  core.file(0x400000, 0x1000, 0, "/no/such/<img src=x>.so");
  for (uint32_t id = 10; id <= 13; ++id) {
    const uint64_t sp = uint64_t{id} << 32;
    core.thread(id, id == 10 ? 0x400010 : 0x400020, sp, sp, id == 10 ? 11 : 0)
        .memory(sp, test::words({0, 0x400100}));
  }
  Browser browser;
  browser.open(write_report({folder.add("core", core.build())}));
  EXPECT_TRUE(browser.shows("#totals", "Died of SIGSEGV"));
  EXPECT_TRUE(browser.shows("#count", "2 stacks"));
  EXPECT_TRUE(browser.shows("article", "<img src=x>.so+0x10"));
  browser.press("/");
  browser.type(".so+0x20");
  browser.press("ArrowDown");
  EXPECT_TRUE(browser.shows("article.chosen", "3 threads: 11, 12, 13"));
  EXPECT_EQ(browser.evaluate("document.querySelectorAll('article:not([hidden])').length"), "1");
  EXPECT_EQ(browser.faults(), std::vector<std::string>{});
}

}  // namespace
}  // namespace aotscope
