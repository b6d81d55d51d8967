#include <elf.h>
#include <gtest/gtest.h>

#include "process/elf_core.h"
#include "process/minidump.h"
#include "support/core_builder.h"
#include "support/run.h"

namespace aotscope {
namespace {

using test::contains;
using test::CoreBuilder;
using test::words;
using At = ProcessAddress;

class DumpTest : public testing::Test {
 protected:
  Process open(const std::string& bytes) {
    const Input input = Input::adopt("dump", {bytes.begin(), bytes.end()});
    return is_minidump(input.bytes) ? open_minidump(input, diagnostics)
                                    : open_core(input, diagnostics);
  }

  std::string messages;
  Diagnostics diagnostics{[this](auto, std::string_view message) { messages += message; }};
};

TEST_F(DumpTest, CoreGivesThreadsFilesAndTheFatalSignal) {
  for (const Arch arch : {Arch::x64, Arch::arm64}) {
    const Process process = open(CoreBuilder(arch)
                                     .thread(71, 0x4010, 0x9000, 0x9040, 11)
                                     .fault_address(11, 0x18)
                                     .thread(70, 0x4020, 0xa000, 0, 11)
                                     .file(0x4000, 0x2000, 0x3000, "/app/bakery")
                                     .build());
    ASSERT_EQ(process.threads.size(), 2);
    const Registers& registers = process.threads[0].registers;
    EXPECT_EQ(process.cpu->arch, arch);
    EXPECT_EQ(registers.ip, At(0x4010));
    EXPECT_EQ(registers.sp(*process.cpu), At(0x9000));
    EXPECT_EQ(registers.get(process.cpu->frame_pointer), 0x9040);
    const Crash fault = process.fault.value_or(Crash());
    EXPECT_EQ(fault.thread, 71);
    EXPECT_EQ(fault.name, "SIGSEGV");
    EXPECT_EQ(fault.address, At(0x18));
    EXPECT_EQ(process.mapping_at(At(0x5fff))->path, "/app/bakery");
    EXPECT_EQ(process.mapping_at(At(0x5fff))->file_offset, 0x3000);
    EXPECT_EQ(process.mapping_at(At(0x6000)), nullptr);
  }
  EXPECT_EQ(messages, "");
}

TEST_F(DumpTest, AStoppedProcessDidNotCrash) {
  // SIGINT, SIGSTOP, and the signal with which .NET interrupts a thread for a collection.
  for (const uint16_t signal : std::initializer_list<uint16_t>{2, 19, 34}) {
    EXPECT_FALSE(open(CoreBuilder().thread(1, 0, 0, 0, signal).build()).fault) << signal;
  }
}

TEST_F(DumpTest, ReadsJoinSegmentsAndEndAtHoles) {
  const Process process = open(CoreBuilder()
                                   .thread(1, 0, 0)
                                   .memory(0x1004, "efgh")
                                   .memory(0x2000, "far")
                                   .memory(0x1000, "abcd")
                                   .memory(0x1006, "ghij")
                                   .build());
  const Memory& memory = *process.memory;
  EXPECT_EQ(memory.read(At(0x1002), 8).chars(), "cdefghij");
  EXPECT_EQ(memory.read_some(At(0x1008), 0x2000).chars(), "ij");
  EXPECT_TRUE(memory.read_some(At(0xfff), 4).empty());
  EXPECT_EQ(memory.next_held(At(0x100a)), At(0x2000));
  EXPECT_THROW(memory.u64(At(0x1004)), Error);
}

TEST_F(DumpTest, CoreMayHaveMoreSegmentsThanItsHeaderCanCount) {
  CoreBuilder core;
  for (uint64_t i = 1; i <= 70'000; ++i) core.memory(i << 12, words({i}));
  EXPECT_EQ(open(core.thread(1, 0, 0).build()).memory->u64(At(70'000 << 12)), 70'000);
}

TEST_F(DumpTest, TruncatedCoreKeepsWhatIsThere) {
  std::string bytes = CoreBuilder().thread(1, 0, 0).memory(0x1000, "kept and lost").build();
  bytes.resize(bytes.size() - 9);
  EXPECT_EQ(open(bytes).memory->read_some(At(0x1000), 100).chars(), "kept");
  EXPECT_TRUE(contains(messages, "truncated: 9 bytes"));
}

TEST_F(DumpTest, DamagedFileNoteLeavesTheThreads) {
  const Process process =
      open(CoreBuilder().note(NT_FILE, words({1ULL << 60, 4096})).thread(1, 0, 0).build());
  EXPECT_EQ(process.threads.size(), 1);
  EXPECT_TRUE(contains(messages, "mapped files note"));
}

TEST_F(DumpTest, WithoutFileNoteTheLoadersListNamesModulesEvenIfItLoops) {
  const auto header = [](uint64_t type, uint64_t address, uint64_t size) {
    return words({type, address, address, 0, size, size, 0});
  };
  const Process process =
      open(CoreBuilder()
               .thread(1, 0, 0)
               .note(NT_AUXV, words({AT_PHDR, 0x10040, AT_PHNUM, 3, AT_EXECFN, 0x9000}))
               .memory(0x9000, std::string("/app/bakery\0/lib/libc.so\0", 25))
               .memory(0x10040, header(PT_PHDR, 0x40, 168) + header(PT_LOAD, 0, 0x3000) +
                                    header(PT_DYNAMIC, 0x2000, 32))
               .memory(0x12000, words({DT_DEBUG, 0x8000, DT_NULL, 0}))
               .memory(0x8000, words({1, 0x8010, /* the list: */ 0x50000, 0x900c, 0x58000, 0x8010}))
               .build());
  ASSERT_EQ(process.mappings.size(), 2);
  EXPECT_EQ(process.mapping_at(At(0x12fff))->path, "/app/bakery");
  EXPECT_EQ(process.mapping_at(At(0x57fff))->path, "/lib/libc.so");
}

// Laid out from the declarations in minidumpapiset.h.
std::string small_minidump(uint16_t processor = 9) {
  std::string file(32 + 7 * 12, '\0');
  const auto u32s = [](std::initializer_list<uint64_t> values) {
    std::string out;
    for (const uint64_t value : values) out += words({value}).substr(0, 4);
    return out;
  };
  const auto add = [&](const std::string& data) { return (file += data).size() - data.size(); };
  const auto context = [&](uint64_t rip) {
    std::vector<uint64_t> fields(0x4d0 / 8);
    fields[0x98 / 8] = 0x7000;
    fields[0xf8 / 8] = rip;
    return u32s({0x4d0, add(words(fields))});
  };
  std::string directory;
  const auto stream = [&](uint32_t type, const std::string& data) {
    directory += u32s({type, data.size(), add(data)});
  };
  stream(7, u32s({processor, 0, 10, 0, 0, 2}) + std::string(32, '\0'));
  const std::string stack = words({0x7000}) + u32s({5, add("stack")});
  stream(3, u32s({1, 44, 0, 0, 0, 0, 0}) + stack + context(0x111));
  const uint64_t name = add(u32s({6}) + std::string("a\0p\0p\0", 6));
  stream(4, u32s({1}) + words({0x40000}) + u32s({0x3000, 0, 0x5f00aa01, name}) +
                std::string(84, '\0'));
  stream(24, u32s({1, 44}) + words({name}));
  stream(6, u32s({44, 0, 0xc0000005, 0}) + words({0, 0x40123, 2, 1, 0x20}) +
                std::string(size_t{13} * 8, '\0') + context(0x40123));
  stream(15, u32s({24, 1, 4242, 0, 0, 0}));
  stream(9, words({2, file.size() + 48, 0x8000, 3, 0x9000, 4}));
  add("onefour");
  const std::string start = "MDMP" + u32s({0xa793, 7, 32, 0, 0, 0, 0}) + directory;
  return file.replace(0, start.size(), start);
}

TEST_F(DumpTest, MinidumpGivesTheFaultingContextModulesAndBothKindsOfMemory) {
  const Process process = open(small_minidump());
  EXPECT_EQ(process.os, Os::windows);
  EXPECT_EQ(process.id, 4242);
  ASSERT_EQ(process.threads.size(), 1);
  EXPECT_EQ(process.threads[0].name, "app");
  EXPECT_EQ(process.threads[0].registers.ip, At(0x40123));
  EXPECT_EQ(process.threads[0].registers.sp(*process.cpu), At(0x7000));
  EXPECT_EQ(process.fault.value_or(Crash()).name, "EXCEPTION_ACCESS_VIOLATION");
  EXPECT_EQ(process.fault.value_or(Crash()).address, At(0x20));
  EXPECT_EQ(process.mapping_at(At(0x42fff))->key.digits, "5F00AA013000");
  EXPECT_EQ(process.memory->read(At(0x7000), 5).chars(), "stack");
  EXPECT_EQ(process.memory->read(At(0x9000), 4).chars(), "four");
  EXPECT_EQ(messages, "");
}

TEST_F(DumpTest, MinidumpOfAnotherCpuIsRefused) { EXPECT_THROW(open(small_minidump(0)), Error); }

TEST_F(DumpTest, EveryTruncationOfAMinidumpIsNoticed) {
  const std::string whole = small_minidump();
  for (size_t size = 4; size < whole.size(); size += 3) {
    Diagnostics fresh;
    try {
      open_minidump(Input::adopt("dump", {whole.data(), whole.data() + size}), fresh);
      EXPECT_TRUE(fresh.damaged()) << size;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::damaged) << size;
    }
  }
}

}  // namespace
}  // namespace aotscope
