#include <libdeflate.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include "base/format.h"
#include "support/r2r_sample.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

struct BundledFile {
  std::string name;
  std::string contents;
  uint8_t type = 1;
};

void append(std::string& out, uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) out += static_cast<char>(value >> (8 * i));
}

std::string deflate(const std::string& contents) {
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(6);
  std::string out(contents.size() + 1000, '\0');
  out.resize(libdeflate_deflate_compress(compressor, contents.data(), contents.size(), out.data(),
                                         out.size()));
  libdeflate_free_compressor(compressor);
  return out;
}

// The marker follows the host, which is by default an ELF header alone.
std::string make_bundle(const std::vector<BundledFile>& files, uint32_t version,
                        bool compress = false, const std::string& host = "\177ELF\2\1\1") {
  std::string bundle = host;
  const size_t host_size = std::max<size_t>(host.size(), 64);
  bundle.resize(host_size + 8);
  for (const uint8_t byte : llvm::SHA256::hash(llvm::arrayRefFromStringRef(".net core bundle\n"))) {
    bundle += static_cast<char>(byte);
  }
  std::string manifest;
  append(manifest, version, 8);
  append(manifest, files.size(), 4);
  manifest += "\2id" + std::string(version >= 2 ? 40 : 0, '\0');
  for (const BundledFile& file : files) {
    const std::string stored = compress ? deflate(file.contents) : file.contents;
    append(manifest, bundle.size(), 8);
    append(manifest, file.contents.size(), 8);
    if (version >= 6) append(manifest, compress ? stored.size() : 0, 8);
    append(manifest, file.type, 1);
    manifest += static_cast<char>(file.name.size()) + file.name;
    bundle += stored;
  }
  std::string offset;
  append(offset, bundle.size(), 8);
  return bundle.replace(host_size, 8, offset) + manifest;
}

std::vector<BundledFile> shop_files() {
  return {{"Shop.dll", read_file(shop_sample("net10-linux-x64-embedded"))},
          {"lib/Units.dll", read_file(fixture("r2r/il/Units.dll"))},
          {"Shop.deps.json", "{}", 3}};
}

TEST(Bundle, HasTheMethodsOfItsAssembliesInEveryVersion) {
  const ScratchFolder folder;
  const std::string expected =
      aotscope({"methods", shop_sample("net10-linux-x64-embedded"), "--json"}).out;
  for (const std::string& bundle :
       {make_bundle(shop_files(), 1), make_bundle(shop_files(), 2), make_bundle(shop_files(), 6),
        make_bundle(shop_files(), 6, true)}) {
    const std::string path = folder.add("shop", bundle);
    EXPECT_EQ(aotscope({"methods", path, "--json"}).out, expected);
    EXPECT_EQ(aotscope({"methods", path + "!Shop.dll", "--json"}).out, expected);

    const Json info = aotscope({"info", path, "--json"}).records().at(0);
    EXPECT_EQ(info["kind"].text(), "bundle");
    EXPECT_EQ(info["arch"].text(), "x64");
    EXPECT_EQ(info["members"].items().at(1)["path"].text(), path + "!lib/Units.dll");
  }
}

TEST(Bundle, ACompositeImageFindsItsComponentsInside) {
  const ScratchFolder folder;
  std::vector<BundledFile> files;
  for (const char* name : {"app.r2r.dll", "Shop.dll", "Units.dll"}) {
    files.push_back({name, read_file(fixture("r2r/net10-linux-x64-composite/") + name)});
  }
  const Outcome methods = aotscope({"methods", folder.add("shop", make_bundle(files, 6, true))});
  EXPECT_EQ(methods.err, "");
  EXPECT_TRUE(contains(methods.out, "Units.Tax.On(int)"));
}

TEST(Bundle, AnEmbeddedPdbGivesLines) {
  const ScratchFolder folder;
  const Outcome listing = aotscope(
      {"disasm", folder.add("shop", make_bundle(shop_files(), 6, true)), "Cart.Total(int)"});
  EXPECT_TRUE(contains(listing.out, "return checked(items.Sum(i => i.Price) * count);"));
}

TEST(Bundle, AnAddressIsInItsHost) {
  const ScratchFolder folder;
  const std::string host = fixture("symbols/elf-gcc/pricing.so");
  const std::string path = folder.add("shop", make_bundle(shop_files(), 6, true, read_file(host)));
  const std::string address = aotscope({"symbolize", "--json", "-e", host, "checkout"})
                                  .records()
                                  .at(0)["Loc"]
                                  .items()
                                  .back()["StartAddress"]
                                  .text();
  for (const std::string& request : {address, std::string("checkout")}) {
    const Outcome outcome = aotscope({"symbolize", "-e", path, request});
    EXPECT_TRUE(contains(outcome.out, "checkout\n"));
    EXPECT_EQ(outcome.err, "");
  }
  for (const std::string& frame :
       {"#0 shop+" + address, format("\t{} [unknown] (/app/shop)", address.substr(2))}) {
    EXPECT_TRUE(contains(aotscope({"trace", "-e", path}, frame).out, "checkout at ")) << frame;
  }
}

TEST(Bundle, DamageToOneEntryLeavesTheOthers) {
  const ScratchFolder folder;
  std::vector<BundledFile> files = shop_files();
  files.insert(files.begin(), {"Broken.dll", files[0].contents});
  std::string bundle = make_bundle(files, 6, true);
  bundle.replace(104, 8, 8, '\xff');
  const Outcome methods = aotscope({"methods", folder.add("shop", bundle)});
  EXPECT_EQ(methods.status, 3);
  EXPECT_TRUE(contains(methods.err, "shop!Broken.dll"));
  EXPECT_TRUE(contains(methods.out, "shop!Shop.dll\n"));
  EXPECT_TRUE(contains(methods.out, "Shop.Cart.Total(int)"));
  const Json row = aotscope({"dump", folder.path() + "/shop", "imports", "--json"}).records().at(0);
  EXPECT_EQ(row["path"].text(), folder.path() + "/shop!Shop.dll");

  EditableImage no_functions;
  files[0].contents =
      no_functions
          .set(no_functions.section_row(r2r::SectionId::runtime_functions) + 4, 0x7ff00000, 4)
          .bytes;
  EXPECT_TRUE(
      contains(aotscope({"methods", folder.add("two", make_bundle(files, 6)), "Cart.Total"}).out,
               "Shop.Cart.Total(int)"));

  EXPECT_TRUE(
      contains(aotscope({"methods", folder.path() + "/shop!Absent.dll"}).err, "no such entry"));
  EXPECT_TRUE(
      contains(aotscope({"methods", folder.add("cut", bundle.substr(0, 5000))}).err, "truncated"));
}

}  // namespace
}  // namespace aotscope::test
