#pragma once

#include <optional>
#include <span>
#include <string>

#include "image/method_tables.h"
#include "image/unwind_table.h"
#include "isa/instruction.h"

namespace aotscope {

struct PlacedInstruction {
  uint32_t offset = 0;
  Instruction instruction;
};

// One body, funclet or cold part.
struct FrameSubject {
  const Cpu& cpu;
  Os os;
  const CodePart& part;
  const MethodLayout& layout;
  std::span<const PlacedInstruction> instructions;
  const UnwindTable& table;
};

struct FrameFault {
  uint32_t offset = 0;
  std::string message;
};

// Finds the first place where the unwind rules disagree with what the instructions do. The prolog
// is run on symbolic values. After it, the CFA must follow each move of the stack pointer, and must
// be back where it began at each return. If the method's tables do not even say where its prolog
// ends, they are held to the code only at the first call.
std::optional<FrameFault> check_frame(const FrameSubject& subject);

}  // namespace aotscope
