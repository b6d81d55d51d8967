#pragma once

#include <memory>

#include "base/address.h"
#include "base/bytes.h"
#include "base/text.h"
#include "isa/instruction.h"

namespace aotscope {

// Decodes machine code with LLVM, and remembers each encoding: compiled code repeats a few
// thousand of them, so most instructions cost one look-up. Keep one for each thread, and reuse it.
class Decoder {
 public:
  explicit Decoder(InstructionSet set);
  ~Decoder();

  // The instruction at `offset` in `code`, which is to run at `address`. Bytes that are none give
  // Flow::undecoded, with a size of at least 1. An IT block is followed as long as each call
  // continues where the last one ended. Throws if `offset` is not inside `code`.
  Instruction decode(const Bytes& code, size_t offset, Rva address);

  // The same for consecutive instructions up to `end`, and several times as fast. Returns how many
  // it wrote, which is at most longest_run. Bytes of `code` past `end` change nothing but the
  // speed.
  static constexpr size_t longest_run = 64;
  size_t decode_run(const Bytes& code, size_t offset, size_t end, Rva address,
                    std::span<Instruction> out);

  // Frees the encodings if there are very many, which ends the life of every Instruction so far.
  void trim();

 private:
  class Cache;

  InstructionSet set_;
  std::unique_ptr<Cache> cache_;
};

// The text of an instruction's hole, as a number.
void spell_hole(Instruction instruction, InstructionSet set, Text& out);
// Such as "mov rax, [rel 0x1f40]". x86 is in Intel syntax.
void spell_instruction(Instruction instruction, InstructionSet set, Text& out);

}  // namespace aotscope
