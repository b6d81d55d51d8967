#include "tasks/verify/frame_check.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/format.h"

namespace aotscope {
namespace {

using Kind = UnwindRule::Kind;

// What a register held on entry, plus an offset.
struct Value {
  Register origin = no_register;  // no_register if the value is unknown
  int64_t offset = 0;

  Value operator+(int64_t more) const {
    // No frame is this large, and leaving such values out keeps every sum in range.
    constexpr int64_t largest = 1 << 29;
    const bool fits = more > -largest && more < largest && std::abs(offset + more) < largest;
    return origin != no_register && fits ? Value{origin, offset + more} : Value{};
  }
  bool operator==(const Value&) const = default;
};

std::string spelled(UnwindRule rule, const FrameSubject& subject) {
  Text text;
  spell_rule(rule, subject.table, subject.cpu, text);
  return text.str();
}

// .NET Core 3.1 for Linux probes a large frame with a loop that moves rsp down a page at a time,
// and then puts it back. The unwind codes don't tell.
bool is_probe_step(Instruction instruction, const Cpu& cpu) {
  return instruction.value == -0x1000 && instruction->mnemonic() == "lea" &&
         instruction->base == cpu.stack_pointer && instruction->data[0] == cpu.stack_pointer;
}

// Runs a prolog from top to bottom. Its loops only probe or clear the stack, so once is enough.
class PrologRun {
 public:
  explicit PrologRun(const FrameSubject& subject)
      : subject_(subject), cpu_(subject.cpu), entry_(FrameRules::at_entry(cpu_)) {
    for (Register number = 0; number < max_registers; ++number) registers_[number] = {number};
  }

  void execute(Instruction instruction) {
    // Signing the return address leaves it the return address.
    if (instruction->mnemonic().starts_with("paci")) return;
    const Value base = instruction->index == no_register ? value_of(instruction->base) : Value{};
    if (instruction->operation == Operation::store) store(instruction, base + instruction.value);

    uint32_t writes = instruction->writes;
    if (instruction->flow == Flow::call) writes &= ~(1U << cpu_.stack_pointer);
    for (; writes != 0; writes &= writes - 1) registers_[std::countr_zero(writes)] = {};
    if (instruction->step != 0) assign(instruction->base, base + instruction->step);
    if (instruction->operation == Operation::set && instruction->width == cpu_.pointer_size &&
        !is_probe_step(instruction, cpu_)) {
      assign(instruction->data[0], base + instruction.value);
    }
  }

  // Says what is wrong with `rules` at this point, if anything that is known is.
  std::optional<std::string> objection(const FrameRules& rules, bool prolog_is_over) const {
    const Value base = value_of(rules.cfa.base);
    if (rules.cfa.kind != Kind::value || base.origin == no_register) return std::nullopt;
    if (base + rules.cfa.offset != cfa()) {
      if (base.origin != cpu_.stack_pointer) {
        return format("the CFA is said to be {}, but the prolog has not set that register",
                      spelled(rules.cfa, subject_));
      }
      return format(
          "the CFA is said to be {}, but the prolog puts it at {}", spelled(rules.cfa, subject_),
          spelled(UnwindRule::value(rules.cfa.base, cfa().offset - base.offset), subject_));
    }
    if (cpu_.link_register ? !finds(rules.return_address, *cpu_.link_register)
                           : rules.return_address != entry_.return_address) {
      return format("the return address is not in {}", spelled(rules.return_address, subject_));
    }
    for (Register number = 0; number < static_cast<Register>(cpu_.registers.size()); ++number) {
      const UnwindRule rule = rules.registers[number];
      if (rule.kind != Kind::unchanged) {
        if (finds(rule, number)) continue;
        return format("{} is said to be in {}, but the prolog has not put it there",
                      cpu_.register_name(number), spelled(rule, subject_));
      }
      if (prolog_is_over && slots_[number] && !cpu_.is_scratch(number, subject_.os)) {
        return format("the prolog saves {}, but no rule restores it", cpu_.register_name(number));
      }
    }
    return std::nullopt;
  }

 private:
  // Where a register's value on entry was stored, from the CFA. arm may push one twice: as an
  // argument, and to align the stack.
  struct Slots {
    int64_t first;
    int64_t last;
  };

  Value cfa() const { return {cpu_.stack_pointer, entry_.cfa.offset}; }
  Value value_of(Register number) const {
    return number < max_registers ? registers_[number] : Value{};
  }
  void assign(Register number, Value value) {
    if (number < max_registers) registers_[number] = value;
  }

  void store(Instruction instruction, Value address) {
    if (address.origin != cpu_.stack_pointer) return;
    const auto store_next = [&](Register number) {
      const Value value = value_of(number);
      if (value == Value{number} && number != no_register) {
        const int64_t slot = address.offset - cfa().offset;
        slots_[number] = {slots_[number] ? slots_[number]->first : slot, slot};
      }
      address.offset += cpu_.pointer_size;
    };
    for (uint32_t list = instruction->list; list != 0; list &= list - 1) {
      store_next(static_cast<Register>(std::countr_zero(list)));
    }
    for (const Register number : instruction->data) store_next(number);
  }

  bool finds(UnwindRule rule, Register number) const {
    if (rule.kind == Kind::value && rule.base != UnwindRule::cfa) {
      return value_of(rule.base) + rule.offset == Value{number};
    }
    if (rule.kind != Kind::memory || rule.base != UnwindRule::cfa) return true;
    const std::optional<Slots>& slots = slots_[number];
    return slots && (slots->first == rule.offset || slots->last == rule.offset);
  }

  const FrameSubject& subject_;
  const Cpu& cpu_;
  FrameRules entry_;
  std::array<Value, max_registers> registers_;
  std::array<std::optional<Slots>, max_registers> slots_;
};

// Looks rules up at offsets that never go back.
class RuleCursor {
 public:
  RuleCursor(const UnwindTable& table, uint32_t start)
      : rows_(table.rows), next_(std::ranges::upper_bound(rows_, start, {}, &UnwindRow::offset)) {}

  const FrameRules& at(uint32_t offset) {
    static const FrameRules none;
    while (next_ != rows_.end() && next_->offset <= offset) ++next_;
    return next_ == rows_.begin() ? none : std::prev(next_)->rules;
  }

 private:
  const std::vector<UnwindRow>& rows_;
  std::vector<UnwindRow>::const_iterator next_;
};

std::optional<FrameFault> check_prolog(const FrameSubject& subject) {
  const CodePart& part = subject.part;
  const uint32_t prolog_end = part.range.start + part.prolog_size;
  PrologRun run(subject);
  RuleCursor rules(subject.table, part.range.start);
  for (const auto& [offset, instruction] : subject.instructions) {
    const bool over = offset >= prolog_end;
    if (auto message = run.objection(rules.at(offset), over)) {
      return FrameFault{offset, std::move(*message)};
    }
    if (over) break;
    run.execute(instruction);
  }
  return std::nullopt;
}

// NativeAOT's DWARF and compact unwind entries leave out the epilogs, and on arm64 the steps of the
// prolog. They are meant for frames that have made a call.
std::optional<FrameFault> check_first_call(const FrameSubject& subject) {
  PrologRun run(subject);
  for (const auto& [offset, instruction] : subject.instructions) {
    if (instruction->flow == Flow::call) {
      const FrameRules* rules = subject.table.at(offset + instruction->size - 1);
      if (rules == nullptr) return FrameFault{offset, "no unwind rule covers this call"};
      if (auto message = run.objection(*rules, false))
        return FrameFault{offset, std::move(*message)};
      break;
    }
    if (!instruction->falls_through()) break;
    run.execute(instruction);
  }
  return std::nullopt;
}

// How far an instruction moves the stack pointer, if that is a constant.
std::optional<int64_t> stack_move(Instruction instruction, const Cpu& cpu) {
  const Register sp = cpu.stack_pointer;
  if (instruction->flow == Flow::call) {
    // An x86 callee may pop its arguments.
    return cpu.arch == Arch::x86 ? std::nullopt : std::optional<int64_t>(0);
  }
  if (instruction->base == sp && !is_probe_step(instruction, cpu)) {
    if (instruction->step != 0) return instruction->step;
    if (instruction->operation == Operation::set && instruction->data[0] == sp) {
      return instruction.value;
    }
  }
  if ((instruction->writes >> sp & 1) != 0) return std::nullopt;
  return 0;
}

// Before x86 had funclets, a filter ran in its method's frame and returned to the runtime.
bool ends_x86_filter(const FrameSubject& subject, UnwindRule cfa, uint32_t offset) {
  if (subject.cpu.arch != Arch::x86 || cfa.base != subject.cpu.frame_pointer) return false;
  const std::vector<OffsetRange>& epilogs = subject.layout.epilogs;
  const auto epilog = std::ranges::upper_bound(epilogs, offset, {}, &OffsetRange::end);
  return epilog == epilogs.end() || !epilog->contains(offset);
}

std::optional<FrameFault> check_stack_moves(const FrameSubject& subject) {
  const Cpu& cpu = subject.cpu;
  const auto follows_sp = [&](UnwindRule cfa) {
    return cfa.kind == Kind::value && cfa.base == cpu.stack_pointer;
  };
  const UnwindRule cfa_on_entry = FrameRules::at_entry(cpu).cfa;
  RuleCursor rules(subject.table, subject.part.range.start);
  for (const auto& [offset, instruction] : subject.instructions) {
    const UnwindRule before = rules.at(offset).cfa;
    if (instruction->flow == Flow::ret) {
      // An arm return may be a pop.
      UnwindRule expected = cfa_on_entry;
      if (cpu.arch == Arch::arm) expected.offset += instruction->step;
      if (before == expected || ends_x86_filter(subject, before, offset)) continue;
      return FrameFault{offset, format("at a return the CFA is said to be {}, not {}",
                                       spelled(before, subject), spelled(expected, subject))};
    }
    const uint32_t end = offset + instruction->size;
    if (!follows_sp(before) || !instruction->falls_through() || end >= subject.part.range.end)
      continue;
    const UnwindRule after = rules.at(end).cfa;
    const std::optional<int64_t> move = stack_move(instruction, cpu);
    if (move && follows_sp(after) && int64_t{before.offset} - after.offset != *move) {
      return FrameFault{
          offset, format("the stack pointer moves by {}, but the CFA goes from {} to {}", *move,
                         spelled(before, subject), spelled(after, subject))};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<FrameFault> check_frame(const FrameSubject& subject) {
  // A cold part starts in the frame that its hot part set up.
  if (subject.part.kind == CodePart::Kind::cold) return check_stack_moves(subject);
  if (subject.layout.parts.front().prolog_size == 0) return check_first_call(subject);
  if (auto fault = check_prolog(subject)) return fault;
  return check_stack_moves(subject);
}

}  // namespace aotscope
