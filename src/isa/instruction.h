#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "isa/cpu.h"

namespace aotscope {

enum class Flow : uint8_t {
  next,
  call,
  jump,
  ret,
  trap,
  undecoded,  // the bytes are no instruction, or are cut short
};

// What an instruction does, as far as following addresses and stack frames needs. `value` is
// Instruction::value, and the other names are fields of Encoding.
enum class Operation : uint8_t {
  other,     // a call or jump through a register has that in `base`
  nop,       //
  set,       // data[0] = base + value: a constant, a move, lea, adr, or adding a constant
  set_high,  // the upper half of data[0] = value
  add,       // data[0] = base + index
  compare,   // base with value
  load,      // data = [base + index + value]; with no data, a call or jump through memory
  store,     // [base + index + value] = data
  access,    // any other use of [base + index + value]
};

// The operand that differs between instructions of one Encoding. Its text is left out, so that a
// listing can put a label or a name there.
enum class Hole : uint8_t {
  none,
  destination,  // of a direct call or jump
  address,      // relative to the pc
  page,         // adrp
  absolute,     // an x86 address or immediate that a base relocation may cover
  immediate,    // movw, movt
};

// What all instructions with the same bytes have in common, apart from one operand.
struct Encoding {
  // This many bytes past the end of the text can be read, so that it can be copied in blocks.
  static constexpr size_t text_slack = 64;
  static constexpr uint8_t operand_column = 8;

  const char* text = "";  // the mnemonic, blanks up to a column, then the operands
  uint32_t writes = 0;    // a bit for each general register that changes, but not in a callee
  uint16_t list = 0;      // arm: the registers of a push, pop, ldm or stm, in place of `data`
  int16_t step = 0;       // added to `base` by a push, a pop or an addressing mode
  uint8_t size = 0;
  uint8_t mnemonic_end = 0;
  uint8_t operands_at = 0;  // the same as mnemonic_end if there are none
  uint8_t hole_at = 0;
  uint8_t text_end = 0;
  Hole hole = Hole::none;
  uint8_t hole_offset = 0;  // x86: where the hole's bytes start
  Flow flow = Flow::next;
  bool conditional = false;
  Operation operation = Operation::other;
  // General registers, in the order of their addresses for a load or a store.
  std::array<Register, 2> data = {no_register, no_register};
  Register base = no_register;
  Register index = no_register;
  // The bytes of memory that are touched, or else the width of data[0]. 0 if unknown.
  uint8_t width = 0;

  std::string_view mnemonic() const { return {text, mnemonic_end}; }
  std::string_view before_hole() const { return {text + operands_at, text + hole_at}; }
  std::string_view in_columns_before_hole() const { return {text, hole_at}; }
  std::string_view after_hole() const { return {text + hole_at, text + text_end}; }

  bool uses_memory() const { return operation >= Operation::load; }
  bool falls_through() const { return conditional || flow == Flow::next || flow == Flow::call; }
};

struct Instruction {
  const Encoding* encoding = nullptr;
  // The immediate, or the offset of the lowest byte touched from `base` before any step. If `base`
  // is the pc, as in a direct call or jump, this is the address itself. With a hole, it is the
  // hole's.
  int64_t value = 0;

  const Encoding* operator->() const { return encoding; }
};

}  // namespace aotscope
