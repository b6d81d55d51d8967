#include "unwind/cfi_program.h"

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/error.h"
#include "base/escape.h"
#include "base/leb128.h"
#include "base/limits.h"
#include "image/unwind_table.h"

namespace aotscope {
namespace {

using namespace llvm::dwarf;
using Kind = UnwindRule::Kind;

// One step of a program, with its operands read and scaled to bytes.
struct Step {
  uint8_t opcode = 0;
  std::optional<uint64_t> column;  // a register, by DWARF's number
  std::optional<int64_t> amount;
  std::optional<Bytes> expression;
};

// Wraps around, as the same sum would in a register.
int64_t scaled(uint64_t value, uint64_t factor) { return static_cast<int64_t>(value * factor); }

Step read_step(Cursor& in, const CfiParameters& parameters) {
  const uint8_t first = in.u8();
  const uint8_t inline_operand = first & 0x3f;
  const uint8_t opcode = first > 0x3f ? first & 0xc0 : first;
  const auto code = [&](uint64_t units) { return scaled(units, parameters.code_alignment); };
  const auto data = [&](uint64_t units) { return scaled(units, parameters.data_alignment); };
  // The operands of a braced list are read from left to right.
  switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case DW_CFA_AARCH64_negate_ra_state:
      return {opcode};
    case DW_CFA_advance_loc:
      return {opcode, {}, code(inline_operand)};
    case DW_CFA_advance_loc1:
      return {opcode, {}, code(in.u8())};
    case DW_CFA_advance_loc2:
      return {opcode, {}, code(in.u16())};
    case DW_CFA_advance_loc4:
      return {opcode, {}, code(in.u32())};
    case DW_CFA_offset:
      return {opcode, inline_operand, data(read_uleb128(in))};
    case DW_CFA_restore:
      return {opcode, inline_operand};
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
      return {opcode, read_uleb128(in)};
    case DW_CFA_offset_extended:
    case DW_CFA_val_offset:
      return {opcode, read_uleb128(in), data(read_uleb128(in))};
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset_sf:
    case DW_CFA_def_cfa_sf:
      return {opcode, read_uleb128(in), data(read_sleb128(in))};
    case DW_CFA_register:
    case DW_CFA_def_cfa:
      return {opcode, read_uleb128(in), read_uleb128(in)};
    case DW_CFA_def_cfa_offset:
    case DW_CFA_GNU_args_size:
      return {opcode, {}, read_uleb128(in)};
    case DW_CFA_def_cfa_offset_sf:
      return {opcode, {}, data(read_sleb128(in))};
    case DW_CFA_def_cfa_expression:
      return {opcode, {}, {}, in.take(read_uleb128(in))};
    case DW_CFA_expression:
    case DW_CFA_val_expression:
      return {opcode, read_uleb128(in), {}, in.take(read_uleb128(in))};
    default:
      in.fail(format("unknown call frame instruction {:#x}", first));
  }
}

class Machine {
 public:
  Machine(const Cpu& cpu, const CfiParameters& parameters, OffsetRange range, UnwindTable& out)
      : cpu_(cpu), parameters_(parameters), offset_(range.start), end_(range.end), out_(out) {
    state_.rules.return_address.kind = Kind::undefined;
    state_.rules.signal_frame = parameters.signal_frame;
  }

  void run(Bytes program) {
    for (Cursor in(program); !in.at_end() && offset_ < end_;) {
      const Step step = read_step(in, parameters_);
      if (out_.wants_codes && step.opcode != DW_CFA_nop) note(step);
      execute(step, in);
    }
  }

  // What DW_CFA_restore goes back to.
  void mark_initial_rules() { initial_ = state_.rules; }

  void add_row() {
    if (offset_ >= end_) return;
    FrameRules& rules = state_.rules;
    if (const auto link = general_register(parameters_.return_address_column)) {
      const UnwindRule rule = rules.registers[*link];
      rules.return_address = rule.kind == Kind::unchanged ? UnwindRule::value(*link) : rule;
    }
    out_.set(offset_, rules);
  }

 private:
  // The CFA's two halves are set separately, and outlast an expression that takes their place.
  struct State {
    FrameRules rules;
    uint64_t cfa_column = 0;
    int64_t cfa_offset = 0;
  };

  std::optional<Register> general_register(uint64_t column) const {
    const auto found = std::ranges::find(cpu_.dwarf_numbers, column);
    if (found == cpu_.dwarf_numbers.end()) return std::nullopt;
    return static_cast<Register>(found - cpu_.dwarf_numbers.begin());
  }

  // Null for a vector register and the like.
  UnwindRule* rule_for(uint64_t column, FrameRules& rules) const {
    if (const auto number = general_register(column)) return &rules.registers[*number];
    return column == parameters_.return_address_column ? &rules.return_address : nullptr;
  }

  UnwindRule value_of(uint64_t column, int64_t offset) const {
    const auto number = general_register(column);
    return number ? UnwindRule::value(*number, offset) : UnwindRule{Kind::undefined};
  }

  // Signal frames and realigned stacks use expressions only for a register plus an offset, perhaps
  // read through. As plain rules those need no interpreter, and Breakpad's format can hold them.
  UnwindRule from_expression(Bytes expression, bool stored) {
    Cursor in(expression);
    if (const uint8_t first = in.u8(); first >= DW_OP_breg0 && first <= DW_OP_breg31) {
      UnwindRule rule = value_of(first - DW_OP_breg0, read_sleb128(in));
      const bool reads = !stored && in.remaining() == 1 && in.u8() == DW_OP_deref;
      if (rule.kind == Kind::value && (reads || (stored && in.at_end()))) {
        rule.kind = Kind::memory;
        return rule;
      }
    }
    out_.expressions.push_back(expression);
    return {stored ? Kind::expression_memory : Kind::expression_value, 0,
            static_cast<int32_t>(out_.expressions.size() - 1)};
  }

  UnwindRule register_rule(const Step& step) {
    switch (step.opcode) {
      case DW_CFA_restore:
      case DW_CFA_restore_extended:
        return *rule_for(*step.column, initial_);
      case DW_CFA_undefined:
        return {Kind::undefined};
      case DW_CFA_same_value:
        return {Kind::unchanged};
      case DW_CFA_register:
        return value_of(*step.amount, 0);
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        return UnwindRule::value(UnwindRule::cfa, *step.amount);
      case DW_CFA_expression:
        return from_expression(*step.expression, true);
      case DW_CFA_val_expression:
        return from_expression(*step.expression, false);
      default:
        return UnwindRule::memory(UnwindRule::cfa, *step.amount);
    }
  }

  void execute(const Step& step, const Cursor& in) {
    switch (step.opcode) {
      case DW_CFA_nop:
      case DW_CFA_GNU_args_size:
        break;
      case DW_CFA_advance_loc:
      case DW_CFA_advance_loc1:
      case DW_CFA_advance_loc2:
      case DW_CFA_advance_loc4:
        add_row();
        offset_ += static_cast<uint32_t>(std::min<uint64_t>(*step.amount, end_ - offset_));
        break;
      case DW_CFA_remember_state:
        if (remembered_.size() == Limits::nesting_depth) in.fail("too many remembered states");
        remembered_.push_back(state_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) in.fail("no state was remembered");
        state_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_AARCH64_negate_ra_state:
        state_.rules.signed_return_address = !state_.rules.signed_return_address;
        break;
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_register:
      case DW_CFA_def_cfa_offset:
      case DW_CFA_def_cfa_offset_sf:
        state_.cfa_column = step.column.value_or(state_.cfa_column);
        state_.cfa_offset = step.amount.value_or(state_.cfa_offset);
        state_.rules.cfa = value_of(state_.cfa_column, state_.cfa_offset);
        break;
      case DW_CFA_def_cfa_expression:
        state_.rules.cfa = from_expression(*step.expression, false);
        break;
      default:
        if (UnwindRule* rule = rule_for(*step.column, state_.rules)) *rule = register_rule(step);
    }
  }

  void note(const Step& step) {
    Text text;
    // Of the CPUs that are read, only arm64 has instructions of its own, and none has another's.
    text << std::string_view(CallFrameString(step.opcode, llvm::Triple::aarch64));
    if (step.column) {
      if (const auto number = general_register(*step.column)) {
        text << ' ' << cpu_.register_name(*number);
      } else {
        text << " column " << *step.column;
      }
    }
    if (step.amount) text << ' ' << *step.amount;
    if (step.expression) text << ' ' << to_hex(step.expression->span());
    out_.codes.push_back({offset_, text.str()});
  }

  const Cpu& cpu_;
  const CfiParameters& parameters_;
  uint32_t offset_;
  uint32_t end_;
  UnwindTable& out_;
  State state_;
  FrameRules initial_;
  std::vector<State> remembered_;
};

}  // namespace

void run_cfi_program(const Cpu& cpu, const CfiParameters& parameters, Bytes program,
                     OffsetRange code, UnwindTable& out) {
  Machine machine(cpu, parameters, code, out);
  machine.run(parameters.initial_program);
  machine.mark_initial_rules();
  machine.run(program);
  machine.add_row();
  out.end_at(code.end);
}

}  // namespace aotscope
