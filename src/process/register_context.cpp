#include "process/register_context.h"

namespace aotscope {
namespace {

// Both systems store x0 to x30, sp and pc in a row.
Registers read_arm64_row(Bytes row) {
  Registers out{.ip = ProcessAddress(row.u64(uint64_t{32} * 8)), .interrupted = true};
  for (Register number = 0; number < 32; ++number) out.set(number, row.u64(uint64_t{number} * 8));
  return out;
}

}  // namespace

Registers read_windows_context(const Cpu& cpu, Bytes context) {
  if (cpu.arch == Arch::arm64) return read_arm64_row(context.from(8));
  constexpr uint64_t rax_at = 0x78;
  constexpr uint64_t rip_at = 0xf8;
  Registers out{.ip = ProcessAddress(context.u64(rip_at)), .interrupted = true};
  for (Register number = 0; number < 16; ++number) {
    out.set(number, context.u64(rax_at + uint64_t{number} * 8));
  }
  return out;
}

Registers read_linux_registers(const Cpu& cpu, Bytes registers) {
  if (cpu.arch == Arch::arm64) return read_arm64_row(registers);
  // The word that holds each of rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi and r8 to r15.
  constexpr uint64_t words[] = {10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0};
  constexpr uint64_t rip_word = 16;
  Registers out{.ip = ProcessAddress(registers.u64(rip_word * 8)), .interrupted = true};
  for (Register number = 0; number < 16; ++number)
    out.set(number, registers.u64(words[number] * 8));
  return out;
}

}  // namespace aotscope
