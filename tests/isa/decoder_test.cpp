#include "isa/decoder.h"

#include <random>

#include <gtest/gtest.h>

#include "isa/disassembler.h"
#include "support/hex.h"

namespace aotscope {
namespace {

using enum InstructionSet;
using test::from_hex;

std::string text_of(Instruction instruction, InstructionSet set) {
  Text text;
  spell_instruction(instruction, set, text);
  return text.str();
}

std::vector<std::string> texts(InstructionSet set, std::string_view hex, uint64_t base = 0x1000) {
  const std::vector<uint8_t> code = from_hex(hex);
  Decoder decoder(set);
  std::vector<std::string> result;
  for (size_t at = 0; at < code.size();) {
    const Instruction instruction = decoder.decode(Bytes(code, "code"), at, Rva(base + at));
    result.push_back(text_of(instruction, set));
    at += instruction->size;
  }
  return result;
}

// An encoding outlives its decoder here, apart from its text.
struct Decoded : Encoding {
  int64_t value;
};

Decoded decoded(InstructionSet set, std::string_view hex) {
  const std::vector<uint8_t> code = from_hex(hex);
  Decoder decoder(set);
  const Instruction instruction =
      decoder.decode(Bytes(code, "code"), 0, Rva(0x1002 - (set != thumb) * 2));
  EXPECT_EQ(instruction->size, code.size()) << hex;
  return {*instruction.encoding, instruction.value};
}

using Texts = std::vector<std::string>;

TEST(Decoder, OneEncodingServesEveryDisplacement) {
  EXPECT_EQ(texts(x64, "ff1510000000 ff15f0ffffff 7502 75fe 833d0001000007 e800010000"),
            (Texts{"call [rel 0x1016]", "call [rel 0xffc]", "jne 0x1010", "jne 0x100e",
                   "cmp dword ptr [rel 0x1117], 0x7", "call 0x111c"}));
  EXPECT_EQ(texts(x86, "a104030201 ff15000000f0 b878563412 b8ffffffff 64ff1510000000"),
            (Texts{"mov eax, [0x1020304]", "call [0xf0000000]", "mov eax, 0x12345678",
                   "mov eax, 0xffffffff", "call dword ptr fs:[0x10]"}));
}

TEST(Decoder, PrefixesBelongToTheirInstruction) {
  EXPECT_EQ(
      texts(x64, "f00fb10a f0ff0500010000 f3c3"),
      (Texts{"lock cmpxchg dword ptr [rdx], ecx", "lock inc dword ptr [rel 0x110b]", "rep ret"}));
  EXPECT_EQ(decoded(x64, "f348ab").writes, 1U << 1 | 1U << 7);  // rep stosq: rcx, rdi
}

TEST(Decoder, KnowsAvx512AndApx) {
  EXPECT_EQ(texts(x64, "62f17c4858c1 d55801c8 62f4fc1801d9"),
            (Texts{"vaddps zmm0, zmm0, zmm1", "add r16, r17", "add rax, rcx, rbx"}));
  EXPECT_EQ(decoded(x64, "d55801c8").writes, 1U << 16);
}

TEST(Decoder, FollowsItBlocks) {
  EXPECT_EQ(texts(thumb, "0cbf 0120 0120 0120"),
            (Texts{"ite eq", "moveq r0, #0x1", "movne r0, #0x1", "movs r0, #0x1"}));
}

TEST(Decoder, ReadsA32) {
  EXPECT_EQ(texts(a32, "0b00001a 60c099e5 700020e1", 0x60cdd7c4),
            (Texts{"bne 0x60cdd7f8", "ldr r12, [r9, #0x60]", "bkpt #0x0"}));
}

TEST(Decoder, ThumbLiteralsCountFromAnAlignedPc) {
  EXPECT_EQ(decoded(thumb, "0148").value, 0x1008);      // ldr r0, [pc, #4]
  EXPECT_EQ(decoded(thumb, "01a0").value, 0x1008);      // adr r0, #4
  EXPECT_EQ(decoded(thumb, "9fed020b").value, 0x100c);  // vldr d0, [pc, #8]
  EXPECT_EQ(decoded(thumb, "9fed020b").width, 8);
  EXPECT_EQ(decoded(thumb, "7b44").value, 0x1006);  // add r3, pc
}

TEST(Decoder, ClassifiesControlFlow) {
  const struct {
    InstructionSet set;
    const char* hex;
    Flow flow;
    bool conditional;
  } cases[] = {
      {x64, "41ff13", Flow::call, false},     {x64, "48ffe0", Flow::jump, false},
      {x64, "7402", Flow::jump, true},        {x86, "c20800", Flow::ret, false},
      {x64, "cc", Flow::trap, false},         {arm64, "00023fd6", Flow::call, false},
      {arm64, "20001fd6", Flow::jump, false}, {arm64, "400000b4", Flow::jump, true},
      {arm64, "c0035fd6", Flow::ret, false},  {arm64, "00003ed4", Flow::trap, false},
      {thumb, "9847", Flow::call, false},     {thumb, "7047", Flow::ret, false},
      {thumb, "1847", Flow::jump, false},     {thumb, "bde83088", Flow::ret, false},
      {thumb, "10bd", Flow::ret, false},      {thumb, "5df804fb", Flow::ret, false},
      {thumb, "53f820f0", Flow::jump, false}, {thumb, "00b1", Flow::jump, true},
      {thumb, "01d1", Flow::jump, true},      {thumb, "01e0", Flow::jump, false},
      {thumb, "dfe800f0", Flow::jump, false}, {a32, "1eff2fe1", Flow::ret, false},
      {a32, "14f090e5", Flow::jump, false},   {a32, "000000ea", Flow::jump, false},
      {a32, "000000eb", Flow::call, false},
  };
  for (const auto& [set, hex, flow, conditional] : cases) {
    EXPECT_EQ(decoded(set, hex).flow, flow) << hex;
    EXPECT_EQ(decoded(set, hex).conditional, conditional) << hex;
  }
}

TEST(Decoder, DescribesPrologs) {
  using enum Operation;
  const struct {
    InstructionSet set;
    const char* hex;
    Operation operation;
    Register data, base;
    int value, step;
  } cases[] = {
      {x64, "4157", store, 15, 4, -8, -8},                    // push r15
      {x64, "4883ec28", set, 4, 4, -0x28, 0},                 // sub rsp, 0x28
      {x64, "488d6c2420", set, 5, 4, 0x20, 0},                // lea rbp, [rsp + 0x20]
      {x64, "48895c2408", store, 3, 4, 8, 0},                 // mov [rsp + 8], rbx
      {x86, "8bec", set, 5, 4, 0, 0},                         // mov ebp, esp
      {x86, "5e", load, 6, 4, 0, 4},                          // pop esi
      {arm64, "fd7bbfa9", store, 29, 31, -16, -16},           // stp fp, lr, [sp, #-16]!
      {arm64, "fd7bc1a8", load, 29, 31, 0, 16},               // ldp fp, lr, [sp], #16
      {arm64, "ff0b40d1", set, 31, 31, -0x2000, 0},           // sub sp, sp, #2, lsl #12
      {thumb, "2de93048", store, no_register, 13, -16, -16},  // push {r4, r5, r11, lr}
      {thumb, "2ded048b", store, no_register, 13, -16, -16},  // vpush {d8, d9}
      {thumb, "83b0", set, 13, 13, -12, 0},                   // sub sp, #12
  };
  for (const auto& wanted : cases) {
    const Decoded got = decoded(wanted.set, wanted.hex);
    EXPECT_EQ(std::tuple(got.operation, got.data[0], got.base, got.value, got.step),
              std::tuple(wanted.operation, wanted.data, wanted.base, wanted.value, wanted.step))
        << wanted.hex;
  }
  EXPECT_EQ(decoded(thumb, "2de93048").list, 0x4830);
}

TEST(Decoder, BadAndCutBytesAreUndecoded) {
  EXPECT_EQ(texts(x64, "06 e8010203"),
            (Texts{"(bad)", "(bad)", "add dword ptr [rdx], eax", "(bad)"}));
  EXPECT_EQ(texts(arm64, "ffffffff 1f2003d5 1f20"), (Texts{"(bad)", "nop", "(bad)"}));
}

std::string without_blanks(std::string_view text) {
  std::string result(text);
  std::erase_if(result, [](char c) { return c == ' ' || c == '\t'; });
  return result;
}

// The cache clears and decodes fields by itself, so LLVM on the untouched bytes is the reference.
TEST(Decoder, AgreesWithLlvmOnRandomBytes) {
  std::mt19937 random(1);
  std::vector<uint8_t> code(40000);
  for (uint8_t& byte : code) byte = static_cast<uint8_t>(random());
  for (const InstructionSet set : {x64, x86, arm64, thumb, a32}) {
    Decoder decoder(set);
    Disassembler reference(set);
    for (size_t at = 0; at + 15 < code.size(); at += 4) {
      const Instruction got = decoder.decode(Bytes(code, "code"), at, Rva(Disassembly::address));
      const auto wanted = reference.disassemble({&code[at], 15}, Disassembler::no_condition);
      ASSERT_EQ(got->flow != Flow::undecoded, wanted.has_value()) << at;
      if (!wanted) continue;
      ASSERT_EQ(got->size, wanted->size) << wanted->text;
      // These are spelled differently on purpose.
      const bool x86_family = set == x64 || set == x86;
      if (x86_family ? got->hole != Hole::none : set != arm64 && got->hole == Hole::address)
        continue;
      ASSERT_EQ(without_blanks(text_of(got, set)), without_blanks(wanted->text));
    }
  }
}

}  // namespace
}  // namespace aotscope
