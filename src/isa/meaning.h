#pragma once

#include "isa/assembly.h"
#include "isa/disassembler.h"

namespace aotscope {

// An Encoding without its text, and how to get the value of an instruction that has it:
// (address & address_mask) + number.
struct Meaning {
  Encoding encoding;
  int64_t number = 0;
  int64_t address_mask = 0;
  std::string_view hole;     // the part of the operands that the hole stands for
  std::string_view omitted;  // a part before the hole that says nothing new
  uint8_t hole_size = 0;     // x86: in bytes
};

Meaning meaning_of(const Disassembly& disassembly, const Assembly& assembly, InstructionSet set);

}  // namespace aotscope
