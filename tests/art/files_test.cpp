#include <random>

#include <libdeflate.h>

#include "art/stack_maps.h"
#include "art/thread_fields.h"
#include "art/vdex_file.h"
#include "base/format.h"
#include "base/output.h"
#include "image/unwind_table.h"
#include "support/hex.h"
#include "support/open.h"
#include "support/paths.h"
#include "support/run.h"
#include "tasks/listing.h"
#include "tasks/verify/verify.h"

namespace aotscope::test {
namespace {

std::string probe(std::string_view extension) {
  return read_file(fixture(format("art/230-arm64/probe.{}", extension)));
}

std::string standard_dex() {
  return aotscope({"export", fixture("art/230-x86_64/probe-debuggable.odex"), "-f", "dex"}).out;
}

template <typename T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string zip_of(const std::string& name, const std::string& contents, bool deflated) {
  // A final block that is stored is the simplest deflate stream.
  const auto size = static_cast<uint16_t>(contents.size());
  const std::string data = deflated ? "\1" + raw(size) + raw<uint16_t>(~size) + contents : contents;
  const std::string fields = raw<uint32_t>(20) + raw<uint16_t>(deflated ? 8 : 0) + raw(0) +
                             raw(libdeflate_crc32(0, contents.data(), size)) +
                             raw<uint32_t>(data.size()) + raw<uint32_t>(size) +
                             raw<uint32_t>(name.size());
  const std::string local = "PK\3\4" + fields + name + data;
  const std::string entry = "PK\1\2" + raw<uint16_t>(20) + fields + std::string(14, '\0') + name;
  return local + entry + "PK\5\6" + raw(0) + raw(0x10001) + raw<uint32_t>(entry.size()) +
         raw<uint32_t>(local.size()) + raw<uint16_t>(0);
}

std::string with_version(std::string oat, std::string_view version) {
  return oat.replace(oat.find("oat\n") + 4, 3, version);
}

TEST(ArtFiles, WithoutItsDexTheCodeIsListedByItsSymbols) {
  const ScratchFolder folder;
  const Outcome outcome = aotscope({"disasm", folder.add("probe.odex", probe("odex"))});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1);
  EXPECT_TRUE(contains(outcome.err, "probe.vdex or probe.jar was found in " + folder.path()));
  EXPECT_TRUE(contains(outcome.out, "demo.Probe.tryCatch"));
  EXPECT_TRUE(contains(outcome.out, "pResolveString"));
}

TEST(ArtFiles, EveryBodyIsFoundWithoutTheDexBeforeClassesHadACount) {
  const ScratchFolder folder;
  const std::string path = fixture("art/170-arm/probe.odex");
  const auto addresses = [](const OpenImage& image) {
    std::vector<Rva> all;
    for (const Method& method : image->methods()) {
      if (all.empty() || all.back() != method.address) all.push_back(method.address);
    }
    return all;
  };
  EXPECT_EQ(addresses(OpenImage(folder.add("probe.odex", read_file(path)))),
            addresses(OpenImage(path)));
}

TEST(ArtFiles, AVdexOrJarOfAnotherBuildIsNotUsed) {
  const ScratchFolder folder;
  std::string vdex = probe("vdex");
  vdex[vdex.find(raw(0x4b5b26e5))] ^= 1;
  folder.add("probe.vdex", vdex);
  folder.add("probe.jar", zip_of("classes.dex", standard_dex() + " ", false));
  const Outcome outcome = aotscope({"methods", folder.add("probe.odex", probe("odex")), "--json"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "probe.vdex was not used"));
  EXPECT_FALSE(outcome.records().at(0).has("dex_method_index"));
}

TEST(ArtFiles, TheJarIsFoundWhereADeviceHasItAndItsEntryNameIsNoPath) {
  const std::string dex = standard_dex();
  for (const bool deflated : {false, true}) {
    const ScratchFolder folder;
    folder.add("app/probe.jar", zip_of("../escape.dex", dex, deflated));
    const std::string odex = folder.add("app/oat/arm64/probe.odex", probe("odex"));
    const Outcome outcome = aotscope({"methods", odex});
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(contains(outcome.out, "demo.Probe.tryCatch(int[], int, java.lang.Object)"));
    EXPECT_EQ(aotscope({"export", odex, "-f", "dex", "--into", folder.path() + "/out"}).status, 0);
    EXPECT_EQ(read_file(folder.path() + "/out/classes.dex"), dex);
  }
}

TEST(ArtFiles, ACorruptEntryOfAJarIsDamage) {
  const ScratchFolder folder;
  std::string jar = zip_of("classes.dex", standard_dex(), true);
  jar[jar.find("tryCatch")] = 'f';
  folder.add("probe.jar", jar);
  const Outcome outcome = aotscope({"methods", folder.add("probe.odex", probe("odex"))});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(contains(outcome.err, "does not have its checksum"));
  EXPECT_TRUE(contains(outcome.out, "demo.Probe.tryCatch"));
}

TEST(ArtFiles, AVdexIsDescribedAndGivesItsDex) {
  const std::string path = fixture("art/170-arm/probe.vdex");
  const Json info = aotscope({"info", path, "--json"}).records().at(0);
  EXPECT_EQ(info["kind"].text(), "vdex");
  EXPECT_EQ(info["format_version"].text(), "021");
  EXPECT_TRUE(contains(aotscope({"disasm", path}).err, "has no machine code"));
  const std::string compact = aotscope({"export", path, "-f", "dex"}).out;
  const dex::DexFile file(Bytes(compact.data(), compact.size(), "dex"));
  EXPECT_EQ(file.source_file(0), "Probe.java");
}

TEST(ArtFiles, AVdexOfAndroid8HasItsDexAfterTheChecksums) {
  const std::string dex = standard_dex();
  const std::string file = "vdex010" + std::string(1, '\0') + raw(1) + raw<uint32_t>(dex.size()) +
                           raw(0) + raw(0) + raw(77) + dex;
  const art::VdexFile vdex(Bytes(file.data(), file.size(), "vdex"));
  EXPECT_EQ(vdex.checksums, std::vector{77U});
  EXPECT_EQ(vdex.dex_files.at(0).chars(), dex);
}

TEST(ArtFiles, AVendorsVersionIsReadAsANeighbourOnlyIfThatFits) {
  const ScratchFolder folder;
  folder.add("probe.vdex", probe("vdex"));
  const auto list = [&](std::string_view version) {
    return aotscope({"methods", folder.add("probe.odex", with_version(probe("odex"), version))});
  };
  EXPECT_EQ(list("231").out, list("230").out);
  EXPECT_TRUE(contains(list("231").err, "231 is not known, and is read as 230"));
  EXPECT_TRUE(contains(list("238").err, "is read as 230"));
  EXPECT_EQ(list("173").status, 2);
  EXPECT_EQ(list("999").status, 2);
}

TEST(ArtFiles, AnOldVersionHasInfoAndARefusal) {
  const ScratchFolder folder;
  const std::string path = folder.add("old.odex", with_version(probe("odex"), "045"));
  EXPECT_EQ(aotscope({"info", path, "--json"}).records().at(0)["format_version"].text(), "045");
  const Outcome outcome = aotscope({"disasm", path});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.err, "before Android 6"));
}

TEST(ArtFiles, DamageIsReportedAndNeverCrashes) {
  const ScratchFolder folder;
  std::mt19937 random(8);
  unsigned reported = 0;
  for (unsigned round = 0; round < 60; ++round) {
    std::string oat = probe("odex");
    std::string vdex = probe("vdex");
    for (int i = 0; i < 6; ++i) {
      char& byte = round % 2 == 0 ? oat[0x1000 + random() % 0xb00] : vdex[random() % vdex.size()];
      byte = static_cast<char>(random());
    }
    folder.add("probe.vdex", vdex);
    try {
      OpenImage image(folder.add("probe.odex", oat));
      Lister lister(*image, image.diagnostics);
      for (const Method& method : image->methods()) {
        image.diagnostics.attempt("", [&] { lister.list(method); });
      }
      reported += !Verifier(1).check(*image).empty() || !image.messages.empty();
    } catch (const Error&) {
      ++reported;
    }
  }
  EXPECT_GT(reported, 10U);
}

TEST(ArtThread, BareCodeIsNamedFromATableOrAVersion) {
  const ScratchFolder folder;
  const std::string code = folder.add("code.bin", raw(0xe599c060) + raw(0xe589c06c));
  const std::string table =
      folder.add("old.tsv",
                 "\xef\xbb\xbfpointer_size\toffset\tname\r\n\r\n4\t96\ttop_sirt_\r\n"
                 "4\t0x6C\tstate_\r\n8\t96\twide\r\n");
  const auto list = [&](const std::string& path, const char* arch, const std::string& offsets) {
    return aotscope({"disasm", "--raw", path, "--arch", arch, "--thread-offsets", offsets});
  };
  EXPECT_TRUE(contains(list(code, "a32", table).out, "; top_sirt_"));
  EXPECT_TRUE(contains(list(code, "a32", table).out, "; state_"));
  const std::string load = folder.add("load.bin", raw(0xf9404e70));  // ldr x16, [x19, #152]
  EXPECT_TRUE(contains(list(load, "arm64", "230").out, "; card_table"));
  EXPECT_TRUE(contains(list(load, "arm64", "244").out, "; exception"));
  EXPECT_EQ(list(load, "arm64", "231").status, 2);
  EXPECT_TRUE(contains(list(load, "arm64", folder.add("bad.tsv", "8\tx\ty\n")).err, "line 1"));
}

// Decodes tables of a version for which there is no fixture, under a header of zeros.
std::vector<std::string> decode_as(unsigned version, std::string_view code_info,
                                   std::string_view inlined_methods = "") {
  std::string file = probe("odex");
  file.replace(0x1008, 128, 128, '\0');
  const ElfFile elf(Bytes(file.data(), file.size(), "oat"));
  const art::OatFile oat(elf, Rva(0x1000), *art::versions_near(version).at(0));
  const std::vector<uint8_t> tables = from_hex(code_info);
  const std::vector<uint8_t> methods = from_hex(inlined_methods);
  art::StackMaps maps{.wants_values = true};
  art::decode_stack_maps({oat,
                          {.code_size = 0x100,
                           .code_info = Bytes(tables, "maps"),
                           .inlined_methods = Bytes(methods, "methods")}},
                         maps);
  std::vector<std::string> lines;
  for (const art::StackMaps::Entry& map : maps.entries) {
    std::string line = format("+{:x} pc {} regs {:x}", map.offset, map.dex_pc, map.register_mask);
    for (uint32_t i = 0; i < map.stack_slots.count; ++i) {
      line += format(" slot {}", maps.stack_slots[map.stack_slots.first + i]);
    }
    for (const art::InlinedMethod& frame : maps.inlined_at(map)) {
      line += format(" in {}:{}", frame.method, frame.dex_pc);
    }
    lines.push_back(line);
  }
  return lines;
}

TEST(ArtStackMaps, Version064HasFieldsOfWholeBytes) {
  // One byte each for the register mask, stack mask, dex pc, offset and dex register map.
  EXPECT_EQ(decode_as(64, "17000000 9024 00000000 01000000 01000000  60 0c 02 4a ff"),
            std::vector<std::string>{"+4a pc 2 regs 60 slot 2 slot 3"});
}

TEST(ArtStackMaps, Version079HasBitFieldsAndInlinedFrames) {
  // Fields end at bits 8, 16, 16, 24 and 32. An inlined frame's end at 8, 16, 16 and 16.
  EXPECT_EQ(decode_as(79, "00 01 05 00 0810101820 08101010  20 04 01 06 01  0a03 0f01"),
            std::vector<std::string>{"+20 pc 3 regs 6 slot 0 in 5:2 in 7:0"});
}

TEST(ArtStackMaps, Version124SharesMasksAndCountsInstructions) {
  EXPECT_EQ(decode_as(124,
                      "0000 0000 01 081010182028 0208 0108 00000000 01 08101010"
                      "08 04 01 01 00  0006  80  0303",
                      "02 1100 3412"),
            std::vector<std::string>{"+20 pc 3 regs 6 slot 7 in 4660:2"});
}

}  // namespace
}  // namespace aotscope::test
