#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/row.h"
#include "base/text.h"
#include "isa/cpu.h"

// Every unwind format answers one question: at this instruction, where are the caller's registers?
// The answers start from the canonical frame address (CFA), which is the stack pointer just before
// the call. Only general registers have rules, since no others lead to a frame or hold a reference.

namespace aotscope {

// How to get one of the caller's values from the registers and the stack of the frame below it.
struct UnwindRule {
  enum class Kind : uint8_t {
    unchanged,          // the register still holds it
    undefined,          // it is lost
    value,              // base + offset
    memory,             // stored at base + offset
    expression_value,   // the result of the DWARF expression UnwindTable::expressions[offset]
    expression_memory,  // stored at that result
  };
  // A base that stands for the CFA.
  static constexpr Register cfa = 0xff;

  Kind kind = Kind::unchanged;
  Register base = 0;
  int32_t offset = 0;

  // These throw if the offset is larger than any stack.
  static UnwindRule value(Register base, int64_t offset = 0);
  static UnwindRule memory(Register base, int64_t offset);

  bool operator==(const UnwindRule&) const = default;
};

// The rules at one instruction, before it runs. A caller's are those at its return address minus 1.
struct FrameRules {
  UnwindRule cfa{UnwindRule::Kind::undefined};  // undefined where nothing describes the code
  UnwindRule return_address;                    // undefined in a thread's outermost frame
  // By register number. Unless the stack pointer has a rule, the caller's is the CFA.
  std::array<UnwindRule, max_registers> registers{};
  bool signed_return_address = false;  // its high bits hold an arm64 authentication code
  bool signal_frame = false;           // the caller was interrupted, and made no call

  // The rules at a function's first instruction.
  static FrameRules at_entry(const Cpu& cpu);

  bool operator==(const FrameRules&) const = default;
};

// From `offset` to the next row, `rules` hold.
struct UnwindRow {
  uint32_t offset = 0;
  FrameRules rules;
};

// One entry of the unwind data, in the format's own terms.
struct UnwindCode {
  uint32_t offset = 0;  // of the code that it describes
  std::string text;
};

// The unwind rules of one method or native function, by code offset. Decoders append to one.
struct UnwindTable {
  std::vector<UnwindRow> rows;
  std::vector<Bytes> expressions;
  // Decoders spell out `codes` only if this is set.
  bool wants_codes = false;
  std::vector<UnwindCode> codes;

  // Keeps wants_codes.
  void clear();
  // Makes `rules` hold from `offset` on, in place of any rows from there on.
  void set(uint32_t offset, const FrameRules& rules);
  // Nothing describes the code from `offset` on, until more is appended.
  void end_at(uint32_t offset) { set(offset, {}); }
  // Null where nothing describes the code.
  const FrameRules* at(uint32_t offset) const;
};

// "rsp+0x10", "[cfa-0x8]", "lr", "undefined" or "[expression 7708]".
void spell_rule(UnwindRule rule, const UnwindTable& table, const Cpu& cpu, Text& out);

// For `dump`: "codes" (offset, code) and "rules" (offset, cfa, return_address, saved).
void describe_unwind_table(const UnwindTable& table, const Cpu& cpu, Row& out);

}  // namespace aotscope
