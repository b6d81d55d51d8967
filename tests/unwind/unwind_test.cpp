#include <random>
#include <sstream>

#include "base/error.h"
#include "base/input.h"
#include "container/elf.h"
#include "image/unwind_table.h"
#include "r2r/unwind_x86.h"
#include "support/hex.h"
#include "support/paths.h"
#include "support/run.h"
#include "unwind/dwarf_cfi.h"
#include "unwind/windows_unwind.h"

// The expected rules follow from the instructions in the comments, by each CPU's manual.

namespace aotscope::test {
namespace {

using Flavor = CallFrameInfo::Flavor;

// The CFA, the return address, and each register that has a rule.
std::string rules_at(const UnwindTable& table, Arch arch, uint32_t offset) {
  const FrameRules* rules = table.at(offset);
  if (rules == nullptr) return "none";
  const Cpu& cpu = cpu_of(arch);
  Text text;
  spell_rule(rules->cfa, table, cpu, text);
  spell_rule(rules->return_address, table, cpu, text << ' ');
  for (Register number = 0; number < max_registers; ++number) {
    if (rules->registers[number] == UnwindRule{} || number == cpu.link_register) continue;
    spell_rule(rules->registers[number], table, cpu,
               text << ' ' << cpu.register_name(number) << '=');
  }
  text << (rules->signed_return_address ? " signed" : "") << (rules->signal_frame ? " signal" : "");
  return text.str();
}

struct Function {
  Arch arch;
  std::string unwind;
  std::string code;
  uint32_t packed = 0;
  std::string parent;
  UnwindTable table;
  MethodLayout layout;

  Function& decode() {
    const auto unwind_bytes = from_hex(unwind);
    const auto code_bytes = from_hex(code);
    const auto parent_bytes = from_hex(parent);
    const WindowsFunction function{arch,   {unwind_bytes, "unwind"},
                                   packed, {code_bytes, "code"},
                                   0,      [&](Rva) { return Bytes(parent_bytes, "parent"); }};
    append_windows_layout(function, CodePart::Kind::main, layout);
    append_windows_rules(function, table);
    return *this;
  }
  std::string at(uint32_t offset) const { return rules_at(table, arch, offset); }
};

TEST(X64Unwind, RulesFollowThePrologAndEachEpilog) {
  // push rbp; push r15; sub rsp, 0x28; nop; add rsp, 0x28; pop r15; pop rbp; ret;
  // nop; add rsp, 0x28; pop r15; pop rbp; jmp [rip]
  Function f{Arch::x64, "01 07 03 00  07 42  03 f0  01 50",
             "55 4157 4883ec28 90 4883c428 415f 5d c3  90 4883c428 415f 5d 48ff2500000000"};
  f.table.wants_codes = true;
  f.decode();
  const std::string body = "rsp+0x40 [cfa-0x8] rbp=[cfa-0x10] r15=[cfa-0x18]";
  EXPECT_EQ(f.at(0), "rsp+0x8 [cfa-0x8]");
  EXPECT_EQ(f.at(1), "rsp+0x10 [cfa-0x8] rbp=[cfa-0x10]");
  EXPECT_EQ(f.at(8), body);
  EXPECT_EQ(f.at(12), "rsp+0x18 [cfa-0x8] rbp=[cfa-0x10] r15=[cfa-0x18]");
  EXPECT_EQ(f.at(14), f.at(1));
  EXPECT_EQ(f.at(15), f.at(0));
  EXPECT_EQ(f.at(16), body);
  EXPECT_EQ(f.at(24), f.at(0));
  EXPECT_EQ(f.at(31), "none");
  EXPECT_EQ(f.layout.parts.at(0).prolog_size, 7);
  EXPECT_EQ(f.table.codes.at(1).text, "prolog: push_nonvol r15");
}

TEST(X64Unwind, BytesInsideAnInstructionAreNoEpilog) {
  // push rbp; call with "pop rbp; ret" in its displacement; nop; pop rbp; ret; int3
  Function f{Arch::x64, "01 01 01 00  01 50", "55 e8 00005dc3 90 5d c3 cc"};
  EXPECT_EQ(f.decode().at(5), "rsp+0x10 [cfa-0x8] rbp=[cfa-0x10]");
  EXPECT_EQ(f.at(8), "rsp+0x8 [cfa-0x8]");
}

TEST(X64Unwind, ALargeFrameRegisterOffsetAndASaveRelativeToIt) {
  // push rbp; sub rsp, 0x1000; lea rbp, [rsp+0x1000]; mov [rsp+0x10], rbx; nop
  Function f{Arch::x64, "01 15 08 f5  15 34 0200  10 0b 00010000  08 01 0002  01 50",
             "55 4881ec00100000 488dac2400100000 48895c2410 90"};
  EXPECT_EQ(f.decode().at(8), "rsp+0x1010 [cfa-0x8] rbp=[cfa-0x10]");
  EXPECT_EQ(f.at(21), "rbp+0x10 [cfa-0x8] rbx=[cfa-0x1000] rbp=[cfa-0x10]");
}

TEST(X64Unwind, AChainedPartStartsInItsParentsFrame) {
  const std::string chained = "21 00 00 00  00100000 10100000 00200000";
  // A jump back to the hot part is no tail call.
  Function f{Arch::x64, chained, "90 e900000000", 0, "01 05 02 00  05 32  01 30"};
  EXPECT_EQ(f.decode().at(0), "rsp+0x30 [cfa-0x8] rbx=[cfa-0x10]");
  EXPECT_EQ(f.at(1), f.at(0));
  EXPECT_THROW((Function{Arch::x64, chained, "90", 0, chained}.decode()), Error);
}

TEST(X64Unwind, Version2ListsItsEpilogs) {
  // push rbx; pop rbx; ret; nop; pop rbx; ret
  Function f{Arch::x64, "02 01 03 00  02 16  05 06  01 30", "53 5b c3 90 5b c3"};
  EXPECT_EQ(f.decode().layout.epilogs, (std::vector<OffsetRange>{{1, 3}, {4, 6}}));
  EXPECT_EQ(f.at(2), "rsp+0x8 [cfa-0x8]");
}

TEST(X64Unwind, AMachineFrameHoldsTheInterruptedStackPointer) {
  Function f{Arch::x64, "01 00 01 00  00 1a", "90"};
  EXPECT_EQ(f.decode().at(0), "rsp+0x30 [cfa-0x28] rsp=[cfa-0x10] signal");
}

TEST(Arm64Unwind, EachCodeIsOneInstruction) {
  // pacibsp; stp fp, lr, [sp, -48]!; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; mov fp, sp;
  // nop; the same in reverse without the mov; ret; nop
  Function f{Arch::arm64, "0c004010 06004000  e1 e6 c802 85 fc e4 e3"};
  const std::string saved =
      " x19=[cfa-0x20] x20=[cfa-0x18] x21=[cfa-0x10] x22=[cfa-0x8] fp=[cfa-0x30]";
  EXPECT_EQ(f.decode().at(0), "sp lr");
  EXPECT_EQ(f.at(4), "sp lr signed");
  EXPECT_EQ(f.at(8), "sp+0x30 [cfa-0x28] fp=[cfa-0x30] signed");
  EXPECT_EQ(f.at(20), "fp+0x30 [cfa-0x28]" + saved + " signed");
  EXPECT_EQ(f.at(24), "sp+0x30 [cfa-0x28]" + saved + " signed");
  EXPECT_EQ(f.at(36), f.at(4));
  EXPECT_EQ(f.at(40), "sp lr");
  EXPECT_EQ(f.at(44), f.at(20));
  EXPECT_EQ(f.layout.parts.at(0).prolog_size, 20);
  EXPECT_EQ(f.layout.epilogs, (std::vector<OffsetRange>{{24, 44}}));
}

TEST(Arm64Unwind, ThePairAfterX28IsFpAndLr) {
  // stp x27, x28, [sp, -32]!; stp fp, lr, [sp, 16]
  Function f{Arch::arm64, "04000008  e6 ce03 e4"};
  EXPECT_EQ(f.decode().at(8), "sp+0x20 [cfa-0x8] x27=[cfa-0x20] x28=[cfa-0x18] fp=[cfa-0x10]");
}

TEST(Arm64Unwind, AFragmentHasItsParentsFrameFromTheStart) {
  Function f{Arch::arm64, "04000008  e5 e1 81 e4"};
  EXPECT_EQ(f.decode().at(0), "fp+0x10 [cfa-0x8] fp=[cfa-0x10]");
  EXPECT_EQ(f.layout.parts.at(0).prolog_size, 0);
}

TEST(Arm64Unwind, AnEpilogMayEndInTheNextFragment) {
  // ldp fp, lr, [sp], 16; ldr x19, [sp], 16
  Function f{Arch::arm64, "02004010 00008000  e5 e1 81 d401 e4 e3e3"};
  EXPECT_EQ(f.decode().at(4), "sp+0x10 lr x19=[cfa-0x10]");
  EXPECT_EQ(f.at(8), "none");
  EXPECT_EQ(f.layout.epilogs, (std::vector<OffsetRange>{{0, 8}}));
}

TEST(Arm64Unwind, PackedData) {
  // str x19, [sp, -16]!; sub sp, sp, 0x810; stp fp, lr, [sp]; mov fp, sp; 492 bytes in all
  Function f{.arch = Arch::arm64, .packed = 0x416101ed};
  EXPECT_EQ(f.decode().at(4), "sp+0x10 lr x19=[cfa-0x10]");
  EXPECT_EQ(f.at(16), "fp+0x820 [cfa-0x818] x19=[cfa-0x10] fp=[cfa-0x820]");
  EXPECT_EQ(f.layout.epilogs, (std::vector<OffsetRange>{{476, 492}}));
  EXPECT_EQ(f.at(488), "sp lr");
}

TEST(ArmUnwind, CodesKnowTheWidthOfTheirInstructions) {
  // push.w {r4, r11, lr}; add.w r11, sp, 4; sub sp, 12; nop; add sp, 12; pop.w {r4, r11, lr}; bx lr
  Function f{Arch::arm, "0a00a032  03 fc a810 ff  03 a810 fd ffffff"};
  const std::string saved = " [cfa-0x4] r4=[cfa-0xc] r11=[cfa-0x8]";
  EXPECT_EQ(f.decode().at(8), "sp+0xc" + saved);
  EXPECT_EQ(f.at(10), "sp+0x18" + saved);
  EXPECT_EQ(f.at(14), "sp+0xc" + saved);
  EXPECT_EQ(f.at(18), "sp lr");
  EXPECT_EQ(f.layout.epilogs, (std::vector<OffsetRange>{{12, 20}}));
}

TEST(ArmUnwind, AnEpilogReachesTheBranchOfATailCall) {
  // push.w {r11, lr}; nop; pop.w {r11, lr}; bx r3, for which there is no code
  for (const char* unwind : {"06002010 a800 ffff", "06008010 0300e000 a800 ffff"}) {
    Function f{Arch::arm, unwind, "2de90048 00bf bde80048 1847"};
    EXPECT_EQ(f.decode().layout.epilogs, (std::vector<OffsetRange>{{6, 12}}));
    EXPECT_EQ(f.at(10), "sp lr");
  }
}

TEST(ArmUnwind, PackedDataWithHomedArguments) {
  // push {r0-r3}; push {r4-r6, lr}; ...; pop {r4-r6}; ldr pc, [sp], 20; 84 bytes in all
  Function f{.arch = Arch::arm, .packed = 1 | 42 << 2 | 1 << 15 | 2 << 16 | 1 << 20};
  EXPECT_EQ(f.decode().at(2), "sp+0x10 lr");
  EXPECT_EQ(f.at(4), "sp+0x20 [cfa-0x14] r4=[cfa-0x20] r5=[cfa-0x1c] r6=[cfa-0x18]");
  EXPECT_EQ(f.at(80), "sp+0x14 [cfa-0x14]");
}

TEST(X86Unwind, WithoutEbpTheCfaFollowsPushedArguments) {
  // push esi; push eax; push ecx; call; pop ecx; pop esi; ret
  const auto code = from_hex("56 50 51 e800000000 59 5e c3");
  const clr::X86Header header{.flags = clr::X86Header::esi_saved,
                              .prolog_size = 2,
                              .epilog_size = 3,
                              .frame_size = 4,
                              .epilog_starts = {8}};
  UnwindTable table;
  r2r::append_x86_rules(header, {code, "code"}, std::vector<PushedBytes>{{3, 4}, {8, 0}}, table);
  EXPECT_EQ(rules_at(table, Arch::x86, 2), "esp+0xc [cfa-0x4] esi=[cfa-0x8]");
  EXPECT_EQ(rules_at(table, Arch::x86, 7), "esp+0x10 [cfa-0x4] esi=[cfa-0x8]");
  EXPECT_EQ(rules_at(table, Arch::x86, 9), "esp+0x8 [cfa-0x4] esi=[cfa-0x8]");
  EXPECT_EQ(rules_at(table, Arch::x86, 10), "esp+0x4 [cfa-0x4]");
}

std::string with_length(const std::string& entry) {
  return format("{:02x}000000", from_hex(entry).size()) + entry;
}

// An .eh_frame at 0x2000, with an FDE for 0x40 bytes at 0x1000 whose LSDA is at 0x3000.
std::vector<uint8_t> eh_frame(const std::string& cie_tail, const std::string& program) {
  const std::string cie = with_length("00000000 01" + cie_tail);
  const size_t back = from_hex(cie).size() + 4;
  return from_hex(
      cie + with_length(format("{:02x}000000 00100000 40000000 04 00300000", back) + program) +
      "00000000");
}

// "zLR" with 4-byte addresses, and the rules on entry.
const std::string x64_cie = "7a4c5200 01 78 10 02 03 03  0c0708 9001";

UnwindTable cfi_rules(Arch arch, const std::vector<uint8_t>& bytes) {
  const CallFrameInfo frames(cpu_of(arch), Flavor::eh_frame, {{bytes, "cfi"}, Rva(0x2000)});
  UnwindTable table;
  if (const auto fde = frames.find(Rva(0x1000))) frames.append_rules(*fde, 0, table);
  return table;
}

TEST(DwarfCfi, AnEntryCoversOnlyItsOwnCode) {
  const auto bytes = eh_frame(x64_cie, "");
  const CallFrameInfo frames(cpu_of(Arch::x64), Flavor::eh_frame, {{bytes, "cfi"}, Rva(0x2000)});
  EXPECT_EQ(frames.find(Rva(0x103f)).value().lsda, Rva(0x3000));
  EXPECT_FALSE(frames.find(Rva(0xfff)));
  EXPECT_FALSE(frames.find(Rva(0x1040)));
}

TEST(DwarfCfi, RememberedStatesAndExpressions) {
  const auto bytes = eh_frame(x64_cie,
                              "41 0e10 8602  41 0a 0e08 c6  41 0b  41 0f03767806 1003027610"
                              "  41 0f0377081a 0710");
  const UnwindTable table = cfi_rules(Arch::x64, bytes);
  EXPECT_EQ(rules_at(table, Arch::x64, 1), "rsp+0x10 [cfa-0x8] rbp=[cfa-0x10]");
  EXPECT_EQ(rules_at(table, Arch::x64, 2), "rsp+0x8 [cfa-0x8]");
  EXPECT_EQ(rules_at(table, Arch::x64, 3), rules_at(table, Arch::x64, 1));
  EXPECT_EQ(rules_at(table, Arch::x64, 4), "[rbp-0x8] [cfa-0x8] rbx=[rbp+0x10] rbp=[cfa-0x10]");
  EXPECT_EQ(rules_at(table, Arch::x64, 5),
            "expression 77081a undefined rbx=[rbp+0x10] rbp=[cfa-0x10]");
  EXPECT_THROW(cfi_rules(Arch::x64, eh_frame(x64_cie, "0b")), Error);
}

TEST(DwarfCfi, SignalFramesAndSignedReturnAddresses) {
  const auto bytes = eh_frame("7a4c525300 04 78 1e 02 03 03  0c1f00", "41 2d  41 0e10 9e01");
  const UnwindTable table = cfi_rules(Arch::arm64, bytes);
  EXPECT_EQ(rules_at(table, Arch::arm64, 0), "sp lr signal");
  EXPECT_EQ(rules_at(table, Arch::arm64, 8), "sp+0x10 [cfa-0x8] signed signal");
}

TEST(DwarfCfi, DebugFramePointsToItsCieFromTheStart) {
  const auto bytes = from_hex(with_length("ffffffff 04 00 04 00 02 7c 0e 0c0d00") +
                              with_length("00000000 00100000 10000000 41 0e08 8e01"));
  const CallFrameInfo frames(cpu_of(Arch::arm), Flavor::debug_frame, {{bytes, "cfi"}});
  UnwindTable table;
  frames.append_rules(frames.find(Rva(0x1008)).value(), 0, table);
  EXPECT_EQ(rules_at(table, Arch::arm, 2), "sp+0x8 [cfa-0x4]");
}

TEST(DwarfCfi, TheIndexAndTheCfaAgreeWithReadelf) {
  REQUIRE_PROGRAM("readelf");
  const std::string path = fixture("symbols/elf/pricing.so");
  const Input input = Input::map(path);
  const ElfFile elf(input.bytes);
  const auto section = [&](std::string_view name) {
    const ElfFile::Section* found = elf.section(name);
    if (found == nullptr) throw_unusable("the sample has no {}", name);
    return CallFrameInfo::Section{found->bytes, found->address};
  };
  const CallFrameInfo frames(cpu_of(Arch::x64), Flavor::eh_frame, section(".eh_frame"),
                             section(".eh_frame_hdr"));
  std::istringstream lines(run({"readelf", "--debug-dump=frames-interp", path}).out);
  int compared = 0;
  for (std::string line; std::getline(lines, line);) {
    unsigned long long address = 0;
    int offset = 0;
    if (std::sscanf(line.c_str(), "%llx rsp+%d", &address, &offset) != 2 || address == 0) continue;
    const Fde fde = frames.find(Rva(address)).value();
    UnwindTable table;
    frames.append_rules(fde, 0, table);
    EXPECT_EQ(table.at(Rva(address) - fde.start)->cfa, UnwindRule::value(4, offset)) << line;
    ++compared;
  }
  EXPECT_GT(compared, 2);
}

TEST(UnwindDecoders, RandomBytesGiveOrderedRulesOrAnError) {
  std::mt19937 random(4);
  int decoded = 0;
  const auto check = [&](auto decode) {
    try {
      const UnwindTable table = decode();
      EXPECT_TRUE(std::ranges::is_sorted(table.rows, {}, &UnwindRow::offset));
      ++decoded;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::damaged);
    }
  };
  const auto noise = [&](size_t words) {
    std::string text;
    while (words-- > 0) text += format("{:08x}", random());
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    check([&] { return Function{Arch::x64, "01040300" + noise(2), noise(4)}.decode().table; });
    check([&] { return Function{Arch::arm64, "40002010" + noise(2)}.decode().table; });
    check([&] { return Function{Arch::arm, "40002020" + noise(2)}.decode().table; });
    check([&] { return cfi_rules(Arch::x64, eh_frame(x64_cie, noise(2))); });
    for (const Arch arch : {Arch::arm64, Arch::arm}) {
      check([&] {
        return Function{arch, "", "", static_cast<uint32_t>(random() | 1)}.decode().table;
      });
    }
  }
  EXPECT_GT(decoded, 1000);
}

}  // namespace
}  // namespace aotscope::test
