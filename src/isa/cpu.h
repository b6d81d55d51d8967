#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace aotscope {

enum class Arch : uint8_t { x64, x86, arm64, arm };

enum class InstructionSet : uint8_t { x64, x86, arm64, thumb, a32 };

enum class Os : uint8_t { linux_os, windows, macos, freebsd, netbsd, openbsd, sunos, android };

// A general register's number in the instruction encoding, which GC info and unwind codes share.
using Register = uint8_t;
inline constexpr unsigned max_registers = 32;
// What else an address can be relative to.
inline constexpr Register pc_register = 32;
inline constexpr Register fs_segment = 33;
inline constexpr Register gs_segment = 34;
inline constexpr Register no_register = 35;

// All that the rest of the program knows about a CPU, as data.
struct Cpu {
  Arch arch;
  std::string_view name;
  InstructionSet instruction_set;  // the one that compilers use
  uint8_t pointer_size;
  std::span<const std::string_view> registers;
  Register stack_pointer;
  Register frame_pointer;
  std::optional<Register> link_register;
  // A bit for each register that a callee must preserve.
  uint32_t preserved_on_unix;
  uint32_t preserved_on_windows;
  // DWARF's number for each register.
  std::span<const uint8_t> dwarf_numbers;

  std::string_view register_name(unsigned number) const {
    return number < registers.size() ? registers[number] : "r?";
  }
  bool is_scratch(Register number, Os os) const {
    const uint32_t preserved = os == Os::windows ? preserved_on_windows : preserved_on_unix;
    return number >= max_registers || (preserved >> number & 1) == 0;
  }
};

const Cpu& cpu_of(Arch arch);
std::string_view os_name(Os os);

}  // namespace aotscope
