#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "isa/instruction.h"

namespace aotscope {

// Where an x86 instruction keeps a displacement or an immediate.
struct NumberField {
  uint8_t offset = 0;
  uint8_t size = 0;  // 0 if there is none
};

// What LLVM says about one instruction.
struct Disassembly {
  // Branch targets are printed as if the instruction were at this address.
  static constexpr int64_t address = 0x40000000;

  std::string_view text;  // lasts until the next instruction
  uint8_t size = 0;
  Flow flow = Flow::next;  // on arm, other instructions can write the pc as well
  bool conditional = false;
  uint32_t writes = 0;
  std::array<NumberField, 2> fields;  // in the order of their bytes
};

// LLVM's disassembler and printer for one instruction set. Making the first one of a CPU registers
// that CPU alone with LLVM.
class Disassembler {
 public:
  // The condition of a Thumb instruction outside any IT block.
  static constexpr uint8_t no_condition = 15;

  explicit Disassembler(InstructionSet set);
  ~Disassembler();

  std::optional<Disassembly> disassemble(std::span<const uint8_t> bytes, uint8_t it_condition);

 private:
  class Llvm;

  std::unique_ptr<Llvm> llvm_;
};

}  // namespace aotscope
