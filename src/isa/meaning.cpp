#include "isa/meaning.h"

#include <algorithm>
#include <initializer_list>

namespace aotscope {
namespace {

using Kind = Operand::Kind;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// Reads one instruction. What it does not recognise stays Operation::other.
class Reader {
 public:
  Reader(const Disassembly& disassembly, const Assembly& assembly, InstructionSet set)
      : disassembly_(disassembly),
        assembly_(assembly),
        set_(set),
        name_(assembly.mnemonic),
        first_(assembly.operands[0]),
        second_(assembly.operands[1]),
        third_(assembly.operands[2]),
        last_(assembly.operands[std::max<size_t>(assembly.count, 1) - 1]),
        memory_(assembly.memory()) {
    if (is_arm32(set) && name_.ends_with(".w")) name_.remove_suffix(2);
  }

  Meaning read() {
    out_.size = disassembly_.size;
    out_.flow = disassembly_.flow;
    out_.conditional = disassembly_.conditional;
    out_.writes = disassembly_.writes;
    if (is_one_of(name_, {"int3", "ud2", "hlt", "brk", "udf", "bkpt", "trap"})) {
      out_.flow = Flow::trap;
    } else if (name_.ends_with("nop")) {
      out_.operation = Operation::nop;
    } else if (is_one_of(name_, {"int", "syscall", "sysenter"}) ||
               is_one_of(name_.substr(0, 3), {"svc", "hvc", "smc"})) {
      out_.flow = Flow::next;
      out_.writes = UINT32_MAX;
    } else if (is_x86(set_)) {
      read_x86();
    } else {
      read_arm();
    }
    return meaning_;
  }

 private:
  bool transfers() const { return out_.flow == Flow::call || out_.flow == Flow::jump; }

  void set_hole(Hole hole, std::string_view text) {
    out_.hole = hole;
    meaning_.hole = text;
  }

  void set_relative(Hole hole, std::string_view text, int64_t distance, int64_t alignment = 1) {
    set_hole(hole, text);
    out_.base = pc_register;
    meaning_.number = distance;
    meaning_.address_mask = -alignment;
  }

  void set_printed_address(Hole hole, int64_t alignment = 1) {
    set_relative(hole, last_.text, last_.number - Disassembly::address, alignment);
  }

  void set_memory(Operation operation) {
    out_.operation = operation;
    out_.base = memory_->base;
    out_.index = memory_->index;
    out_.width = memory_->width;
    meaning_.number = memory_->number;
  }

  void set_stack_access(Operation operation, Register base, int bytes, bool steps = true) {
    out_.operation = operation;
    out_.base = base;
    out_.width = static_cast<uint8_t>(std::abs(bytes));
    out_.step = static_cast<int16_t>(steps ? bytes : 0);
    meaning_.number = std::min(bytes, 0);
  }

  void set_result(Operation operation, Register base, int64_t number) {
    out_.operation = operation;
    if (first_.is_general()) out_.data[0] = first_.base;
    out_.width = first_.width;
    out_.base = base;
    meaning_.number = number;
  }

  // mov, add, sub and cmp without memory, in their forms with two operands and with three.
  void read_arithmetic() {
    if (!first_.is_general()) return;
    const bool adds = is_one_of(name_, {"add", "adds", "addw"});
    const bool subtracts = is_one_of(name_, {"sub", "subs", "subw"});
    const Operand& left = assembly_.count == 2 ? first_ : second_;
    const Operand& right = assembly_.count == 2 ? second_ : third_;
    const std::string_view shift = assembly_.operands[3].text;
    if (assembly_.count == 2 && is_one_of(name_, {"mov", "movs", "movw", "movabs"})) {
      if (second_.is_general() || second_.kind == Kind::number) {
        set_result(Operation::set, second_.base, second_.number);
      }
    } else if (name_ == "cmp" && assembly_.count == 2 && second_.kind == Kind::number) {
      out_.operation = Operation::compare;
      out_.base = first_.base;
      meaning_.number = second_.number;
    } else if ((adds || subtracts) && right.kind == Kind::number && left.base != no_register) {
      if (!shift.empty() && shift != "lsl #12") return;
      const int64_t amount = shift.empty() ? right.number : right.number << 12;
      set_result(Operation::set, left.base, adds ? amount : -amount);
    } else if (adds && right.base != no_register && (shift.empty() || shift == "sxtw")) {
      const bool swaps = right.base == pc_register;
      set_result(Operation::add, swaps ? right.base : left.base, 0);
      out_.index = swaps ? left.base : right.base;
    }
  }

  void read_x86() {
    constexpr Register counter = 1;
    constexpr Register stack_pointer = 4;
    const int word = set_ == InstructionSet::x64 ? 8 : 4;
    if (name_.starts_with("rep") || name_.starts_with("loop")) out_.writes |= 1U << counter;
    if (transfers() && assembly_.count == 1 && first_.kind == Kind::number) {
      set_relative(Hole::destination, first_.text, out_.size);
      set_field(disassembly_.fields[0]);
    } else if (memory_ != nullptr) {
      read_x86_memory(word);
    } else if (transfers()) {
      out_.base = first_.base;
    } else if (name_ == "push" || name_ == "pop") {
      const int bytes = first_.width == 2 ? 2 : word;
      set_stack_access(name_ == "pop" ? Operation::load : Operation::store, stack_pointer,
                       name_ == "pop" ? bytes : -bytes);
      out_.data[0] = first_.base;
    } else {
      read_arithmetic();
    }
    // The immediate of `mov eax, ...` or of a push may be an address.
    if (set_ == InstructionSet::x86 && memory_ == nullptr && is_one_of(name_, {"mov", "push"}) &&
        disassembly_.fields[0].size == 4) {
      set_hole(Hole::absolute, last_.text);
      set_field(disassembly_.fields[0]);
    }
  }

  void read_x86_memory(int word) {
    const bool moves = is_one_of(name_, {"mov", "movsxd"});
    if (transfers() || (moves && first_.is_general())) {
      set_memory(Operation::load);
      if (moves) out_.data[0] = first_.base;
    } else if (moves && second_.is_general()) {
      set_memory(Operation::store);
      out_.data[0] = second_.base;
    } else if (name_ == "lea") {
      if (memory_->index != no_register) return;
      set_result(Operation::set, memory_->base, memory_->number);
    } else {
      set_memory(Operation::access);
    }
    const NumberField field = disassembly_.fields[0];
    if (memory_->base == pc_register) {
      set_relative(Hole::address, memory_->inside, out_.size);
    } else if (set_ == InstructionSet::x86 && memory_->base == no_register &&
               memory_->index == no_register && field.size == 4) {
      set_hole(Hole::absolute, memory_->inside);
    } else {
      return;
    }
    set_field(field);
    const bool size_is_plain = out_.operation != Operation::access && out_.width == word;
    if (size_is_plain) meaning_.omitted = memory_->text.substr(0, memory_->text.find('['));
  }

  // The field's bytes are added to the value, so the number leaves them out.
  void set_field(NumberField field) {
    out_.hole_offset = field.offset;
    meaning_.hole_size = field.size;
    if (out_.hole == Hole::absolute) meaning_.number = 0;
  }

  void read_arm() {
    const bool writes_pc = first_.kind == Kind::in_register && first_.base == pc_register &&
                           !name_.starts_with("st") && !name_.starts_with("cmp");
    if (transfers() && last_.kind == Kind::number && memory_ == nullptr) {
      const bool to_a32 = set_ == InstructionSet::thumb && name_.starts_with("blx");
      set_printed_address(Hole::destination, to_a32 ? 4 : 1);
    } else if (memory_ != nullptr) {
      read_arm_memory();
    } else if (last_.kind == Kind::list) {
      read_arm_list();
    } else if (transfers()) {
      out_.base = first_.base;
    } else if (set_ == InstructionSet::arm64) {
      read_arm64_without_memory();
    } else {
      read_arm32_without_memory();
    }
    if (!is_arm32(set_)) return;
    constexpr Register stack_pointer = 13;
    constexpr Register link_register = 14;
    const bool loads_pc = out_.operation == Operation::load && (out_.list >> 15) != 0;
    if (out_.flow != Flow::call && (writes_pc || loads_pc || out_.flow == Flow::jump)) {
      const Register returns_through = out_.uses_memory() ? stack_pointer : link_register;
      out_.flow = out_.base == returns_through ? Flow::ret : Flow::jump;
    }
  }

  void read_arm64_without_memory() {
    if (is_one_of(name_, {"adr", "adrp"})) {
      set_result(Operation::set, pc_register, 0);
      name_ == "adr" ? set_printed_address(Hole::address) : set_printed_address(Hole::page, 4096);
    } else if (is_one_of(name_, {"ldr", "ldrsw", "prfm"}) && last_.kind == Kind::number) {
      set_result(Operation::load, pc_register, 0);
      if (name_ == "ldrsw") out_.width = 4;
      set_printed_address(Hole::address);
    } else {
      read_arithmetic();
    }
  }

  void read_arm32_without_memory() {
    const bool halves = name_.starts_with("movw") || name_.starts_with("movt");
    if (halves && second_.kind == Kind::number) {
      set_result(name_[3] == 't' ? Operation::set_high : Operation::set, no_register,
                 second_.number);
      set_hole(Hole::immediate, second_.text);
    } else if (name_ == "adr") {
      set_result(Operation::set, pc_register, 0);
      set_relative(Hole::address, last_.text, pc_bias() + last_.number, 4);
    } else {
      read_arithmetic();
      if (out_.base != pc_register) return;
      meaning_.number += pc_bias();
      meaning_.address_mask = out_.operation == Operation::add ? -1 : -4;
    }
  }

  // On arm the pc reads as the address of the instruction after the next.
  int pc_bias() const { return set_ == InstructionSet::thumb ? 4 : 8; }

  // The bytes that a load or store moves for each register.
  uint8_t element_width() const {
    std::string_view name = name_;
    if (out_.conditional) name.remove_suffix(std::min<size_t>(name.size(), 2));
    if (name.ends_with('b')) return 1;
    if (name.ends_with('h')) return 2;
    return name.ends_with("sw") ? 4 : first_.width;
  }

  void read_arm_memory() {
    const auto registers = static_cast<size_t>(memory_ - assembly_.operands.data());
    const auto starts = [&](auto... prefixes) { return (name_.starts_with(prefixes) || ...); };
    const bool plain = registers <= 2 && !starts("ldrex", "strex", "ldraa", "ldrab");
    const bool loads = plain && starts("ldr", "ldur", "ldp", "ldar", "ldapr", "vldr", "tbb", "tbh");
    const bool stores = plain && starts("str", "stur", "stp", "stlr", "vstr");
    set_memory(loads ? Operation::load : stores ? Operation::store : Operation::access);
    if (loads || stores) {
      out_.width = static_cast<uint8_t>(element_width() * std::max<size_t>(registers, 1));
      for (size_t i = 0; i < registers; ++i) {
        if (assembly_.operands[i].is_general()) out_.data[i] = assembly_.operands[i].base;
      }
    }
    if (memory_->writes_back) out_.step = static_cast<int16_t>(memory_->number);
    if (memory_ != &last_) out_.step = static_cast<int16_t>(last_.number);
    if (memory_->base != pc_register) return;
    if (memory_->index == no_register) {
      set_relative(Hole::address, memory_->inside, pc_bias() + memory_->number, 4);
    } else {
      meaning_.number = pc_bias();
      meaning_.address_mask = -1;
    }
  }

  void read_arm_list() {
    constexpr Register stack_pointer = 13;
    const std::string_view name = name_.substr(name_.starts_with('v') ? 1 : 0);
    const bool loads = name.starts_with("pop") || name.starts_with("ldm");
    if (loads) out_.writes |= last_.list & 0x7fff;
    const std::string_view mode = name.substr(std::min<size_t>(name.size(), 3), 2);
    if (mode == "da" || mode == "ib") return;
    const bool on_stack = assembly_.count == 1;
    const bool descends = name.starts_with("push") || mode == "db";
    set_stack_access(loads ? Operation::load : Operation::store,
                     on_stack ? stack_pointer : first_.base, descends ? -last_.width : last_.width,
                     on_stack || first_.writes_back);
    out_.list = last_.list;
  }

  const Disassembly& disassembly_;
  const Assembly& assembly_;
  InstructionSet set_;
  std::string_view name_;
  const Operand& first_;
  const Operand& second_;
  const Operand& third_;
  const Operand& last_;
  const Operand* memory_;
  Meaning meaning_;
  Encoding& out_ = meaning_.encoding;
};

}  // namespace

Meaning meaning_of(const Disassembly& disassembly, const Assembly& assembly, InstructionSet set) {
  return Reader(disassembly, assembly, set).read();
}

}  // namespace aotscope
