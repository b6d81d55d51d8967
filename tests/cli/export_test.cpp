#include <filesystem>
#include <sstream>

#include "base/format.h"
#include "support/nativeaot_sample.h"
#include "support/r2r_sample.h"
#include "support/run.h"
#include "support/shop_code.h"

namespace aotscope::test {
namespace {

// Every target was compiled from the assembly that this PDB describes.
std::string exported(const std::string& image, const std::string& format_name) {
  return aotscope({"export", image, "--format", format_name, "--symbols", fixture("r2r/il")}).out;
}

std::vector<std::string> first_two_columns(const std::string& map) {
  std::vector<std::string> rows;
  std::istringstream lines(map);
  for (std::string line; std::getline(lines, line);) {
    rows.push_back(line.starts_with("FFFFFFF") ? line : line.substr(0, line.find(' ', 9)));
  }
  return rows;
}

TEST(Export, AnR2rMapHasTheCompilersHeaderAndRanges) {
  for (const auto* target : {"net10-linux-x64", "net10-linux-arm", "net10-windows-x86"}) {
    EXPECT_EQ(first_two_columns(exported(shop_sample(target), "r2rmap")),
              first_two_columns(read_file(fixture(format("r2r/{}/methods.r2rmap", target)))))
        << target;
  }
}

TEST(Export, APerfMapAddsTheLoadAddress) {
  const MappedMethod pay = mapped_method("Cart::Pay");
  const auto at = [](const char* address) {
    return aotscope({"export", shop_sample(), "--format=perfmap", "--load-address", address});
  };
  EXPECT_TRUE(contains(at("7f0000000000").out, format("\n{:x} {:x} Shop.Cart.Pay(string)\n",
                                                      0x7f0000000000 + pay.address, pay.size)));
  EXPECT_EQ(at("0xffffffffffffff00").status, 2);
  EXPECT_EQ(at("high").status, 2);
}

TEST(Export, BreakpadHasFunctionsLinesAndUnwindRules) {
  const MappedMethod pay = mapped_method("Cart::Pay");
  const std::string symbols = exported(shop_sample(), "breakpad");
  EXPECT_TRUE(symbols.starts_with("MODULE Linux x86_64 "));
  EXPECT_TRUE(contains(symbols, "\nFILE 0 /src/Shop.cs\n"));
  EXPECT_TRUE(
      contains(symbols, format("\nFUNC {0:x} {1:x} 0 Shop.Cart.Pay(string)\n{0:x} 18 {2} 0\n",
                               pay.address, pay.size, shop_line("Charge(card);"))));
  // The method starts with "push rbp".
  EXPECT_TRUE(
      contains(symbols, format("\nSTACK CFI INIT {:x} {:x} .cfa: $rsp 8 + .ra: .cfa -8 + ^\n"
                               "STACK CFI {:x} .cfa: $rsp 16 + $rbp: .cfa -16 + ^\n",
                               pay.address, pay.size, pay.address + 1)));
  EXPECT_TRUE(
      contains(exported(shop_sample("net10-linux-arm64"), "breakpad"), ".cfa: sp .ra: x30\n"));
}

class ExportedElf : public testing::TestWithParam<const char*> {};

TEST_P(ExportedElf, GivesLlvmSymbolizerTheSameAnswerAtEveryAddress) {
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  REQUIRE_PROGRAM("llvm-dwarfdump-19");
  const ScratchFolder folder;
  const std::string image = shop_sample(GetParam());
  const std::string elf = folder.add("Shop.elf", exported(image, "elf"));
  EXPECT_TRUE(contains(run({"llvm-dwarfdump-19", "--verify", elf}).out, "No errors."));
  const std::string addresses = all_addresses(GetParam());
  const std::string theirs = run({"llvm-symbolizer-19", "-e", elf}, addresses).out;
  EXPECT_TRUE(
      contains(theirs, format("Pay(string)\n/src/Shop.cs:{}:", shop_line("Charge(card);"))));
  EXPECT_EQ(aotscope({"symbolize", "-e", image, "--symbols", fixture("r2r/il")}, addresses).out,
            theirs);
}

INSTANTIATE_TEST_SUITE_P(Targets, ExportedElf,
                         testing::Values("net10-linux-x64", "net10-linux-arm64",
                                         "net10-windows-x86"));

TEST(Export, AColdPartHasItsOwnFunctionAndItsLines) {
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  const std::string image = fixture("r2r/net10-linux-x64-split/Split.dll");
  EXPECT_EQ(first_two_columns(exported(image, "r2rmap")),
            first_two_columns(read_file(fixture("r2r/net10-linux-x64-split/methods.r2rmap"))));

  const Json method = aotscope({"methods", image, "InRange", "--json"}).records().at(0);
  EXPECT_TRUE(contains(exported(image, "breakpad"),
                       format("\nFUNC {:x} {:x} 0 Split.Guards.InRange(int, int)",
                              method["cold_address"].hex(), method["cold_size"].number())));
  const ScratchFolder folder;
  const std::string elf = folder.add("Split.elf", exported(image, "elf"));
  const std::string first_throw = "Split.Guards.InRange(int, int)\n/src/Split.cs:14:13\n\n";
  EXPECT_EQ(run({"llvm-symbolizer-19", "-e", elf, method["cold_address"].text()}).out, first_throw);
  EXPECT_EQ(aotscope({"symbolize", "-e", image, method["cold_address"].text()}).out, first_throw);
}

TEST(Export, AWrappedImageHasItsUnwindRules) {
  REQUIRE_PROGRAM("llvm-dwarfdump-19");
  const ScratchFolder folder;
  const std::string elf = folder.add("Shop.elf", exported(shop_sample(), "elf"));
  const uint64_t pay = mapped_method("Cart::Pay").address;
  // The method starts with "push rbp".
  EXPECT_TRUE(contains(
      run({"llvm-dwarfdump-19", "--debug-frame", elf}).out,
      format("{:#x}: CFA=RSP+8: RIP=[CFA-8]\n  {:#x}: CFA=RSP+16: RBP=[CFA-16], RIP=[CFA-8]\n", pay,
             pay + 1)));
}

TEST(Export, ObjdumpShowsThumbCodeWithNamesAndLines) {
  REQUIRE_PROGRAM("llvm-objdump-19");
  const ScratchFolder folder;
  const std::string elf = folder.add("Shop.elf", exported(shop_sample("net10-linux-arm"), "elf"));
  const std::string listing = run({"llvm-objdump-19", "-dl", "--triple=armv8a", elf}).out;
  EXPECT_TRUE(contains(listing, format("{:08x} <Shop.Cart.Pay(string)>:",
                                       mapped_method("Cart::Pay", "net10-linux-arm").address)));
  EXPECT_TRUE(contains(listing, format("; /src/Shop.cs:{}\n", shop_line("Charge(card);"))));
  EXPECT_TRUE(contains(listing, "push.w"));
}

TEST(Export, AnElfImageKeepsItsSegmentsAndGainsItsLines) {
  REQUIRE_PROGRAM("llvm-readelf-19");
  REQUIRE_PROGRAM("llvm-symbolizer-19");
  const ScratchFolder folder;
  const std::string library = fixture("symbols/elf/pricing.so");
  const std::string elf = folder.add("copy.so", exported(library, "elf"));
  const auto headers = [](const std::string& file) {
    const Outcome outcome = run({"llvm-readelf-19", "-ldn", "--section-mapping=false", file});
    return outcome.out + outcome.err;
  };
  EXPECT_EQ(headers(elf), headers(library));
  EXPECT_TRUE(contains(run({"llvm-symbolizer-19", "-e", elf, "checkout"}).out, "pricing.cc:"));
}

TEST(Export, ANativeAotProgramHasItsRuntimeToo) {
  REQUIRE_PROGRAM("dotnet");
  REQUIRE_PROGRAM("llvm-nm-19");
  const std::string program = nativeaot_sample().program;
  const ScratchFolder folder;
  const auto address_in = [](const std::string& file, const std::string& name) {
    const std::string symbols = run({"llvm-nm-19", "--format=posix", file}).out;
    return std::stoull(symbols.substr(symbols.find('\n' + name + ' ') + name.size() + 4, 16),
                       nullptr, 16);
  };
  const std::string copy = folder.add("copy", exported(program, "elf"));
  const std::string breakpad = exported(program, "breakpad");
  for (const std::string name : {"RhpThrowEx", "RhpCallCatchFunclet"}) {
    const uint64_t address = address_in(program + ".dbg", name);
    EXPECT_EQ(address_in(copy, name), address);
    EXPECT_TRUE(contains(breakpad, " 0 " + name + '\n'));
    EXPECT_TRUE(contains(breakpad, format("\nSTACK CFI INIT {:x} ", address)));
  }
}

TEST(Export, ANameCannotAddALine) {
  EditableImage image;
  image.bytes.replace(image.bytes.find("CountFree"), 9, "A\nFUNC 0\r");
  const std::string path = image.save();
  for (const char* name : {"perfmap", "r2rmap", "breakpad"}) {
    EXPECT_TRUE(contains(exported(path, name), R"(Shop.Cart.A\x0aFUNC 0\x0d(Item[]))"));
  }
}

TEST(Export, NeverOverwritesAnInputOrLeavesPartOfAFile) {
  const ScratchFolder folder;
  const std::string pdb_bytes = read_file(fixture("r2r/il/Shop.pdb"));
  const std::string image = folder.add("Shop.dll", read_file(shop_sample()));
  const std::string pdb = folder.add("Shop.pdb", pdb_bytes);
  for (const std::string& input : {image, pdb}) {
    const Outcome outcome = aotscope({"export", image, "--format", "elf", "-o", input});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(contains(outcome.err, "it is also an input"));
  }
  const Outcome no_code = aotscope(
      {"export", fixture("r2r/il/Shop.dll"), "--format", "elf", "-o", folder.path() + "/out"});
  EXPECT_EQ(no_code.status, 2);
  EXPECT_TRUE(read_file(pdb) == pdb_bytes && read_file(image) == read_file(shop_sample()));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

TEST(Export, WritesNoBinaryToATerminal) {
  REQUIRE_PROGRAM("script");
  const std::string command =
      format("'{}' export '{}' --format elf", program_path(), shop_sample());
  const Outcome outcome = run({"script", "--quiet", "--return", "--command", command, "/dev/null"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.out, "name a file with -o"));
}

}  // namespace
}  // namespace aotscope::test
