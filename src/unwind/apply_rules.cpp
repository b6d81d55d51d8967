#include "unwind/apply_rules.h"

#include <algorithm>
#include <vector>

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/cursor.h"
#include "base/leb128.h"

namespace aotscope {
namespace {

using namespace llvm::dwarf;
using Kind = UnwindRule::Kind;

std::optional<uint64_t> binary_operation(uint8_t operation, uint64_t left, uint64_t right) {
  switch (operation) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

}  // namespace

struct StackReader::Step {
  const Registers& frame;
  std::span<const Bytes> expressions;
  std::optional<uint64_t> cfa;
};

std::optional<uint64_t> StackReader::word_at(ProcessAddress address) {
  if (hijack_ && address == hijack_->slot) return hijack_->return_address.value;
  if (!window_.has(address - window_start_, 8)) {
    window_start_ = address;
    window_ = memory_.piece_at(address, 8);
    if (window_.size() < 8) window_ = memory_.read_some(address, 8);
    if (window_.size() < 8) {
      absent_ = address;
      return std::nullopt;
    }
  }
  return window_.u64(address - window_start_);
}

ProcessAddress StackReader::code_address(uint64_t word) const {
  constexpr uint64_t address_bits = (uint64_t{1} << 48) - 1;
  return ProcessAddress(cpu_.arch == Arch::arm64 ? word & address_bits : word);
}

// The operations that PLT entries, realigned frames and OpenSSL's assembly use. None of them jumps.
std::optional<uint64_t> StackReader::run_expression(Bytes expression, const Step& step) {
  std::vector<uint64_t> stack;
  if (step.cfa) stack.push_back(*step.cfa);
  const auto pop = [&]() -> std::optional<uint64_t> {
    if (stack.empty()) return std::nullopt;
    const uint64_t top = stack.back();
    stack.pop_back();
    return top;
  };
  for (Cursor in(expression); !in.at_end();) {
    const uint8_t operation = in.u8();
    std::optional<uint64_t> result;
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      result = operation - DW_OP_lit0;
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      const auto number =
          static_cast<unsigned>(std::ranges::find(cpu_.dwarf_numbers, operation - DW_OP_breg0) -
                                cpu_.dwarf_numbers.begin());
      const bool is_rip = cpu_.arch == Arch::x64 && operation == DW_OP_breg16;
      result = is_rip ? step.frame.ip.value : step.frame.get(number);
      if (result) *result += static_cast<uint64_t>(read_sleb128(in));
    } else if (operation == DW_OP_constu) {
      result = read_uleb128(in);
    } else if (operation == DW_OP_consts) {
      result = static_cast<uint64_t>(read_sleb128(in));
    } else if (const std::optional<uint64_t> top = pop(); !top) {
      return std::nullopt;
    } else if (operation == DW_OP_deref) {
      result = word_at(ProcessAddress(*top));
    } else if (operation == DW_OP_plus_uconst) {
      result = *top + read_uleb128(in);
    } else if (const std::optional<uint64_t> below = pop()) {
      result = binary_operation(operation, *below, *top);
    }
    if (!result) return std::nullopt;
    stack.push_back(*result);
  }
  return pop();
}

std::optional<uint64_t> StackReader::evaluate(UnwindRule rule, const Step& step) {
  std::optional<uint64_t> value;
  if (rule.kind == Kind::value || rule.kind == Kind::memory) {
    value = rule.base == UnwindRule::cfa ? step.cfa : step.frame.get(rule.base);
    if (value) *value += static_cast<uint64_t>(int64_t{rule.offset});
  } else if (rule.kind == Kind::expression_value || rule.kind == Kind::expression_memory) {
    value = run_expression(step.expressions[static_cast<size_t>(rule.offset)], step);
  }
  const bool is_stored = rule.kind == Kind::memory || rule.kind == Kind::expression_memory;
  return value && is_stored ? word_at(ProcessAddress(*value)) : value;
}

std::optional<Registers> StackReader::apply(const FrameRules& rules,
                                            std::span<const Bytes> expressions,
                                            const Registers& frame) {
  absent_.reset();
  if (rules.return_address.kind == Kind::undefined) return Registers{};
  Step step{frame, expressions};
  step.cfa = evaluate(rules.cfa, step);
  if (!step.cfa) return std::nullopt;
  const bool still_in_register = rules.return_address.kind == Kind::unchanged && cpu_.link_register;
  const std::optional<uint64_t> return_address =
      still_in_register ? frame.get(*cpu_.link_register) : evaluate(rules.return_address, step);
  if (!return_address) return std::nullopt;

  Registers caller = frame;
  caller.ip = code_address(*return_address);
  caller.interrupted = rules.signal_frame;
  caller.set(cpu_.stack_pointer, *step.cfa);
  for (Register number = 0; number < max_registers; ++number) {
    const UnwindRule rule = rules.registers[number];
    if (rule.kind == Kind::unchanged) continue;
    caller.known &= ~(1U << number);
    if (const std::optional<uint64_t> value = evaluate(rule, step)) caller.set(number, *value);
  }
  if (!rules.signal_frame) caller.known &= preserved_;
  return caller;
}

}  // namespace aotscope
