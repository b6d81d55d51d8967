#include "art/frame_rules.h"

#include <bit>
#include <map>

#include "base/format.h"
#include "isa/decoder.h"

namespace aotscope::art {
namespace {

struct FrameState {
  std::optional<int64_t> depth;  // from sp up to the CFA
  uint32_t saved = 0;            // the registers that are in their slots

  bool operator==(const FrameState&) const = default;
};

Decoder& decoder_for(InstructionSet set) {
  thread_local std::map<InstructionSet, Decoder> decoders;
  Decoder& decoder = decoders.try_emplace(set, set).first->second;
  decoder.trim();
  return decoder;
}

class FrameRun {
 public:
  FrameRun(const MethodHeader& header, const Cpu& cpu)
      : cpu_(cpu),
        entry_(FrameRules::at_entry(cpu)),
        body_{std::max<int64_t>(header.frame_size, entry_.cfa.offset),
              header.frame_size > cpu.pointer_size ? saved_registers(header, cpu) : 0},
        state_{entry_.cfa.offset} {}

  void run(Bytes code, Rva address, UnwindTable& out) {
    Decoder& decoder = decoder_for(cpu_.instruction_set);
    std::map<uint64_t, FrameState> branches;  // that go forward, by where to
    std::vector<bool> is_literal(code.size());
    std::optional<FrameState> written;
    for (uint32_t offset = 0; offset < code.size();) {
      if (is_literal[offset]) {
        ++offset;
        continue;
      }
      if (const auto branch = branches.find(offset); branch != branches.end() && !is_reached_) {
        state_ = branch->second;
      }
      if (state_ != written) out.set(offset, rules());
      written = state_;
      const Instruction instruction = decoder.decode(code, offset, address + offset);
      offset += instruction->size;
      const uint64_t target = Rva(instruction.value) - address;
      if (instruction->hole == Hole::destination && target >= offset && target < code.size()) {
        if (instruction->flow == Flow::jump) branches.emplace(target, state_);
        // x86 reads its pc by calling the next instruction.
        if (instruction->flow == Flow::call && target == offset && !cpu_.link_register) move(-4);
      } else if (instruction->base == pc_register && instruction->uses_memory()) {
        for (uint64_t at = target; at < code.size() && at - target < instruction->width; ++at) {
          is_literal[at] = true;
        }
      }
      execute(instruction);
    }
    out.end_at(static_cast<uint32_t>(code.size()));
  }

  int64_t slot_of(Register number) const {
    return -entry_.cfa.offset - int64_t{std::popcount(body_.saved >> number)} * cpu_.pointer_size;
  }

 private:
  void execute(Instruction instruction) {
    const Register sp = cpu_.stack_pointer;
    is_reached_ = instruction->falls_through();
    if (!is_reached_) {
      // Code that no earlier branch leads to is a catch block or a case of a switch.
      state_ = body_;
      return;
    }
    if (instruction->flow != Flow::next) return;
    if (instruction->base == sp && instruction->operation == Operation::store) store(instruction);
    if (instruction->base == sp && instruction->step != 0) {
      move(instruction->step);
    } else if (instruction->base == sp && instruction->operation == Operation::set &&
               instruction->data[0] == sp) {
      move(instruction.value);
    } else if ((instruction->writes >> sp & 1) != 0) {
      // The size of a large frame is first put in a register.
      const bool is_prolog = state_.depth && state_.depth < body_.depth;
      state_.depth = is_prolog ? body_.depth : std::nullopt;
    }
  }

  void store(Instruction instruction) {
    if (!state_.depth || instruction->index != no_register) return;
    int64_t slot = instruction.value - *state_.depth;
    const auto store_next = [&](Register number) {
      if (number < max_registers && slot == slot_of(number)) {
        state_.saved |= body_.saved & 1U << number;
      }
      slot += cpu_.pointer_size;
    };
    for (uint32_t list = instruction->list; list != 0; list &= list - 1) {
      store_next(static_cast<Register>(std::countr_zero(list)));
    }
    for (const Register number : instruction->data) store_next(number);
  }

  void move(int64_t bytes) {
    if (!state_.depth) return;
    *state_.depth -= static_cast<int32_t>(bytes);
    while (state_.saved != 0 && slot_of(std::countr_zero(state_.saved)) < -*state_.depth) {
      state_.saved &= state_.saved - 1;
    }
  }

  FrameRules rules() const {
    if (!state_.depth || *state_.depth < entry_.cfa.offset) return {};
    FrameRules rules = entry_;
    rules.cfa = UnwindRule::value(cpu_.stack_pointer, *state_.depth);
    for (uint32_t bits = state_.saved; bits != 0; bits &= bits - 1) {
      const auto number = static_cast<Register>(std::countr_zero(bits));
      rules.registers[number] = UnwindRule::memory(UnwindRule::cfa, slot_of(number));
      if (number == cpu_.link_register) rules.return_address = rules.registers[number];
    }
    return rules;
  }

  const Cpu& cpu_;
  FrameRules entry_;
  FrameState body_;
  FrameState state_;
  bool is_reached_ = true;  // from the instruction before
};

}  // namespace

void append_frame_rules(const MethodHeader& header, const Cpu& cpu, Bytes code, Rva address,
                        UnwindTable& out) {
  if (out.wants_codes) {
    out.codes.push_back({0, format("frame of {} bytes, saving registers {:#x} and floats {:#x}",
                                   header.frame_size, header.core_spills, header.float_spills)});
  }
  FrameRun(header, cpu).run(code, address, out);
}

}  // namespace aotscope::art
