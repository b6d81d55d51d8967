#include "unwind/signal_frame.h"

#include "process/register_context.h"

namespace aotscope {

bool is_signal_return(const Cpu& cpu, Bytes code) {
  using namespace std::string_view_literals;
  // mov x8, #139; svc #0
  if (cpu.arch == Arch::arm64) return code.chars().starts_with("\x68\x11\x80\xd2\x01\0\0\xd4"sv);
  // mov rax, 15; syscall. Or the same with eax.
  return code.chars().starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
         code.chars().starts_with("\xb8\x0f\0\0\0\x0f\x05"sv);
}

Registers read_signal_frame(const Cpu& cpu, const Memory& memory, ProcessAddress sp) {
  const auto words_at = [&](uint64_t offset, uint64_t count) {
    return memory.read(sp + offset, count * 8, "signal frame");
  };
  // After a siginfo_t, the start of a ucontext_t and the fault's address.
  if (cpu.arch == Arch::arm64) return read_linux_registers(cpu, words_at(128 + 176 + 8, 33));

  // After the start of a ucontext_t: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip.
  constexpr Register order[] = {8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1, 4};
  const Bytes saved = words_at(40, std::size(order) + 1);
  Registers out{.ip = ProcessAddress(saved.u64(std::size(order) * 8)), .interrupted = true};
  for (size_t i = 0; i < std::size(order); ++i) out.set(order[i], saved.u64(i * 8));
  return out;
}

}  // namespace aotscope
