#include <random>

#include <sys/stat.h>

#include "base/format.h"
#include "base/output.h"
#include "clr/native_format.h"
#include "open/opener.h"
#include "support/open.h"
#include "support/r2r_sample.h"
#include "support/run.h"
#include "tasks/dump.h"
#include "tasks/info.h"
#include "views/table_view.h"

namespace aotscope::test {
namespace {

using r2r::SectionId;

void expect_refusal(const std::string& path, int status, std::string_view cause) {
  const Outcome outcome = aotscope({"methods", path});
  EXPECT_EQ(outcome.status, status) << cause;
  EXPECT_TRUE(contains(outcome.err, path));
  EXPECT_TRUE(contains(outcome.err, cause));
}

size_t method_count() { return OpenImage(shop_sample())->methods().size(); }

TEST(BadInput, AnUnusableFileIsNamedWithTheCause) {
  const ScratchFolder folder;
  expect_refusal(folder.path() + "/absent.dll", 2, "No such file");
  expect_refusal(folder.path(), 2, "is a folder");
  expect_refusal(folder.add("empty.dll", ""), 2, "is empty");
  expect_refusal(folder.add("notes.dll", "shopping list"), 2, "no PE, ELF or Mach-O");
  expect_refusal(folder.add("app.wasm", std::string_view("\0asm\1\0\0\0", 8)), 2, "WebAssembly");
  expect_refusal(folder.add("dos.exe", "MZ" + std::string(200, '\0')), 2, "no PE header");
  ASSERT_EQ(::mkfifo((folder.path() + "/pipe").c_str(), 0600), 0);
  expect_refusal(folder.path() + "/pipe", 2, "is a pipe");
}

TEST(BadInput, OtherCpusAndNGenAreRefusedByName) {
  constexpr uint16_t linux_mask = 0x7b79;
  EditableImage image;
  const size_t machine = image.u32(0x3c) + 4;
  expect_refusal(image.set(machine, 0x5064 ^ linux_mask, 2).save(), 2, "RISC-V");
  expect_refusal(image.set(machine, 0x6264 ^ linux_mask, 2).save(), 2, "LoongArch");
  image.bytes.replace(image.header(), 3, "NGE");
  expect_refusal(image.save(), 2, "NGen");
}

TEST(BadInput, ATruncatedFileSaysSoAndPrintsWhatIsLeft) {
  EditableImage image;
  image.bytes.resize(image.bytes.size() - 600);
  const Outcome outcome = aotscope({"methods", image.save(), "--json"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(contains(outcome.err, "truncated"));
  EXPECT_EQ(outcome.records().size(), method_count());

  for (const size_t size : {2000, 300, 100, 2}) {
    image.bytes.resize(size);
    expect_refusal(image.save(), 3, "truncated");
  }
}

TEST(BadInput, ANewerVersionIsReadOnlyWithAWarning) {
  EditableImage image(shop_sample("net11-linux-x64"));
  const Outcome outcome = aotscope({"methods", image.set(image.header() + 4, 99, 2).save()});
  EXPECT_TRUE(contains(outcome.err, "version 99.1 is not one that this program knows"));
  EXPECT_TRUE(contains(outcome.out, "Shop.Cart.Total(int)"));
}

TEST(BadInput, AnUnknownSectionIsSkippedAndNamed) {
  EditableImage image;
  image.set(image.section_row(SectionId::available_types), 999, 4);
  const Outcome info = aotscope({"info", image.save(), "--json"});
  EXPECT_EQ(info.status, 0);
  EXPECT_TRUE(contains(info.out, R"("id":999,"name":"unknown")"));
}

TEST(BadInput, ANameStaysTextWhateverItsBytes) {
  EditableImage image;
  image.bytes.replace(image.bytes.find("Discount"), 6, "\x1b[2J\xff\"");
  EXPECT_TRUE(contains(aotscope({"methods", image.save()}).out,
                       R"(Shop.Cart.\x1b[2J\xff"nt(int, double))"));
  const Outcome json = aotscope({"methods", image.save(), "--json", "nt(int, double)"});
  EXPECT_EQ(json.records().at(0)["name"].text(), "Shop.Cart.\x1b[2J\xef\xbf\xbd\"nt(int, double)");
}

TEST(BadInput, OneBadRuntimeFunctionDoesNotStopTheOthers) {
  EditableImage image;
  const size_t second_row = image.section(SectionId::runtime_functions) + 12;
  const Outcome outcome = aotscope({"methods", image.set(second_row + 4, 1, 4).save(), "--json"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(contains(outcome.err, format("RuntimeFunctions at file offset {:#x}", second_row)));
  EXPECT_EQ(outcome.records().size(), method_count() - 1);
}

TEST(BadInput, ABodyWithoutAnEntryPointIsNeverTakenForItsNeighboursFunclet) {
  EditableImage image;
  image.set(image.section_row(SectionId::instance_entry_points) + 8, 0, 4);
  const OpenImage whole(shop_sample());
  const OpenImage damaged(image.save());
  const Method put = whole.method(".Put<long>");
  const std::optional<Method> found = damaged->method_at(put.address + 1);
  ASSERT_TRUE(found);
  EXPECT_EQ(damaged->name_of(*found), format("method_{:x}", put.address.value));
  EXPECT_EQ(damaged->methods().size(), whole->methods().size());
}

TEST(BadInput, AFunctionOutsideTheImageIsReportedAndHidesNoOther) {
  const OpenImage whole(shop_sample());
  EditableImage image;
  const size_t middle = image.section(SectionId::runtime_functions) + size_t{12} * 2;
  const std::string path = image.set(middle, 0x7ff00000, 4).set(middle + 4, 0x7ff00010, 4).save();
  EXPECT_TRUE(contains(aotscope({"methods", path}).err, "outside every section"));
  for (const Method& method : whole->methods().subspan(3)) {
    EXPECT_EQ(OpenImage(path)->method_at(method.address).value().token, method.token);
  }
}

TEST(BadInput, ABadHashBucketCostsOnlyItsOwnEntries) {
  // Two buckets, each with one entry. The first one's offset is no integer.
  const std::vector<uint8_t> table = {1 << 2, 3, 5, 7, 0, 0xff, 0, 2, 'b'};
  std::string seen;
  const auto visit = [&](Cursor entry) { seen += static_cast<char>(entry.u8()); };
  EXPECT_THROW(clr::NativeHashtable(Bytes(table, "test")).for_each(visit), Error);
  EXPECT_THROW(clr::NativeHashtable(Bytes(table, "test")).for_each_as_stored(visit), Error);
  EXPECT_EQ(seen, "bb");
}

TEST(BadInput, ABadRelocationBlockCostsNoMethodAndVerifyReportsIt) {
  const std::string sample = shop_sample("net10-windows-x86");
  EditableImage image(sample);
  constexpr size_t relocation_directory = 24 + 96 + 5 * 8;
  const size_t first_block =
      image.position_of(Rva(image.u32(image.u32(0x3c) + relocation_directory)));
  const std::string path = image.set(first_block + image.u32(first_block + 4) + 4, 0, 4).save();
  const Outcome listing = aotscope({"disasm", path, "--json"});
  EXPECT_EQ(listing.status, 3);
  EXPECT_EQ(listing.records().size(), OpenImage(sample)->methods().size());
  EXPECT_TRUE(contains(listing.out, R"x("target":"Shop.Item.Describe()")x"));
  EXPECT_TRUE(contains(aotscope({"verify", path}).err, "base relocations"));
}

TEST(BadInput, VerifyReadsTheTablesThatOnlyDumpPrints) {
  for (const SectionId id : {SectionId::available_types, SectionId::cross_module_inlining}) {
    EditableImage image;
    const Outcome outcome = aotscope({"verify", image.set(image.section(id), 0xff, 1).save()});
    EXPECT_EQ(outcome.status, 3);
    EXPECT_TRUE(contains(outcome.err, r2r::section_name(id)));
  }
}

std::vector<std::string> rules_broken_by(const EditableImage& image) {
  std::vector<std::string> rules;
  OpenImage(image.save())->check_tables([&](std::string_view rule, Rva, const std::string&) {
    if (rules.empty() || rules.back() != rule) rules.emplace_back(rule);
  });
  return rules;
}

TEST(TableChecks, EachRuleIsTrippedByItsOwnDamage) {
  using Rules = std::vector<std::string>;
  EXPECT_EQ(rules_broken_by(EditableImage()), Rules{});

  EditableImage unsorted;
  const size_t functions = unsorted.section(SectionId::runtime_functions);
  EXPECT_EQ(rules_broken_by(unsorted.set(functions + 12, unsorted.u32(functions), 4)).at(0),
            "function-order");

  EditableImage ownerless;
  ownerless.set(ownerless.section_row(SectionId::instance_entry_points) + 8, 0, 4);
  EXPECT_EQ(rules_broken_by(ownerless), Rules{"function-owner"});

  EditableImage stray;
  const size_t clauses = stray.section(SectionId::exception_info);
  EXPECT_EQ(rules_broken_by(stray.set(clauses, stray.u32(clauses) + 1, 4)), Rules{"clause-owner"});

  EditableImage unknown;
  const size_t signatures =
      unknown.position_of(Rva(unknown.u32(unknown.section(SectionId::imports) + 20 + 12)));
  unknown.set(unknown.position_of(Rva(unknown.u32(signatures))), 0x7f, 1);
  EXPECT_EQ(rules_broken_by(unknown), Rules{"import-signature"});

  EditableImage fewer_sections;
  fewer_sections.set(fewer_sections.section_row(SectionId::imports) + 8, 20, 4);
  EXPECT_EQ(rules_broken_by(fewer_sections), Rules{"fixup"});
}

// Returns whether any damage was reported.
bool read_everything(const std::string& path, const std::string& bytes) {
  Diagnostics diagnostics;
  FileFinder finder({}, diagnostics);
  StringOutput output;
  diagnostics.attempt(path, [&] {
    const auto image =
        open_image(Input::adopt(path, {bytes.begin(), bytes.end()}), {finder, diagnostics});
    describe_image(*image, diagnostics);
    for (const Table& table : tables_of(*image))
      print_table(table, Selection(image), false, {.json = true}, diagnostics, output);
  });
  return diagnostics.damaged();
}

TEST(BadInput, RandomDamageIsReportedOrHarmless) {
  std::mt19937 random(3);
  for (const char* sample :
       {"net10-linux-x64-split/Split.dll", "net8-windows-x86/Shop.dll",
        "net10-linux-arm64/Shop.dll", "net10-linux-x64-composite/app.r2r.dll"}) {
    const std::string path = fixture("r2r/") + sample;
    const std::string original = read_file(path);
    ASSERT_FALSE(read_everything(path, original));
    int reported = 0;
    for (int round = 0; round < 12; ++round) {
      std::string bytes = original;
      for (int i = 0; i < 40; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
      reported += read_everything(path, bytes) ? 1 : 0;
    }
    EXPECT_GT(reported, 0) << sample;
  }
}

}  // namespace
}  // namespace aotscope::test
