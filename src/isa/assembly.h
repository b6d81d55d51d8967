#pragma once

#include <array>
#include <string_view>

#include "isa/cpu.h"

// LLVM's opcode numbers and operand layouts are private, and change with each release. The
// assembly language that it prints is the CPU's own, so an instruction's meaning is read from that.

namespace aotscope {

constexpr bool is_x86(InstructionSet set) {
  return set == InstructionSet::x64 || set == InstructionSet::x86;
}
constexpr bool is_arm32(InstructionSet set) {
  return set == InstructionSet::thumb || set == InstructionSet::a32;
}

struct RegisterName {
  Register number = no_register;  // also for a zero register or a vector register
  uint8_t width = 0;              // in bytes; 0 if the name is no register's
};

RegisterName parse_register(std::string_view name, InstructionSet set);

struct Operand {
  enum class Kind : uint8_t { none, in_register, number, memory, list, other };

  Kind kind = Kind::none;
  Register base = no_register;  // or the register itself
  Register index = no_register;
  uint8_t width = 0;  // of a register, of all in a list, or of the memory that x86 names
  bool writes_back = false;
  uint16_t list = 0;
  int64_t number = 0;
  std::string_view text;
  std::string_view inside;  // between the brackets of a memory operand

  bool is_general() const { return kind == Kind::in_register && base < max_registers; }
};

struct Assembly {
  std::string_view mnemonic;  // with any prefixes, between tabs or spaces
  std::string_view operand_text;
  std::array<Operand, 4> operands;  // the first few
  size_t count = 0;

  // The first memory operand, or null.
  const Operand* memory() const;
};

Assembly parse_assembly(std::string_view text, InstructionSet set);

}  // namespace aotscope
