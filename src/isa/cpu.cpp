#include "isa/cpu.h"

#include <array>
#include <initializer_list>

namespace aotscope {
namespace {

constexpr uint32_t mask_of(std::initializer_list<unsigned> registers) {
  uint32_t mask = 0;
  for (const unsigned number : registers) mask |= 1U << number;
  return mask;
}

constexpr std::string_view x64_registers[] = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8",  "r9",  "r10",
    "r11", "r12", "r13", "r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21",
    "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31"};
constexpr std::string_view x86_registers[] = {"eax", "ecx", "edx", "ebx",
                                              "esp", "ebp", "esi", "edi"};
constexpr std::string_view arm64_registers[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",  "sp"};
constexpr std::string_view arm_registers[] = {"r0", "r1", "r2",  "r3",  "r4",  "r5", "r6", "r7",
                                              "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc"};

constexpr uint8_t x64_dwarf[] = {0,   2,   1,   3,   7,   6,   4,   5,   8,   9,   10,
                                 11,  12,  13,  14,  15,  130, 131, 132, 133, 134, 135,
                                 136, 137, 138, 139, 140, 141, 142, 143, 144, 145};
constexpr uint8_t same_in_dwarf[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                     11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                     22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

constexpr uint32_t x86_preserved = mask_of({3, 4, 5, 6, 7});
constexpr uint32_t arm64_preserved = mask_of({19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31});
constexpr uint32_t arm_preserved = mask_of({4, 5, 6, 7, 8, 9, 10, 11, 13});

// In the order of Arch.
constexpr std::array<Cpu, 4> cpus = {{
    {.arch = Arch::x64,
     .name = "x64",
     .instruction_set = InstructionSet::x64,
     .pointer_size = 8,
     .registers = x64_registers,
     .stack_pointer = 4,
     .frame_pointer = 5,
     .preserved_on_unix = mask_of({3, 4, 5, 12, 13, 14, 15}),
     .preserved_on_windows = mask_of({3, 4, 5, 6, 7, 12, 13, 14, 15}),
     .dwarf_numbers = x64_dwarf},
    {.arch = Arch::x86,
     .name = "x86",
     .instruction_set = InstructionSet::x86,
     .pointer_size = 4,
     .registers = x86_registers,
     .stack_pointer = 4,
     .frame_pointer = 5,
     .preserved_on_unix = x86_preserved,
     .preserved_on_windows = x86_preserved,
     .dwarf_numbers = std::span(same_in_dwarf).first(8)},
    {.arch = Arch::arm64,
     .name = "arm64",
     .instruction_set = InstructionSet::arm64,
     .pointer_size = 8,
     .registers = arm64_registers,
     .stack_pointer = 31,
     .frame_pointer = 29,
     .link_register = 30,
     .preserved_on_unix = arm64_preserved,
     .preserved_on_windows = arm64_preserved,
     .dwarf_numbers = same_in_dwarf},
    {.arch = Arch::arm,
     .name = "arm",
     .instruction_set = InstructionSet::thumb,
     .pointer_size = 4,
     .registers = arm_registers,
     .stack_pointer = 13,
     .frame_pointer = 11,
     .link_register = 14,
     .preserved_on_unix = arm_preserved,
     .preserved_on_windows = arm_preserved,
     .dwarf_numbers = std::span(same_in_dwarf).first(16)},
}};

}  // namespace

const Cpu& cpu_of(Arch arch) { return cpus.at(static_cast<size_t>(arch)); }

std::string_view os_name(Os os) {
  constexpr std::array names = {"linux",  "windows", "macos", "freebsd",
                                "netbsd", "openbsd", "sunos", "android"};
  return names.at(static_cast<size_t>(os));
}

}  // namespace aotscope
