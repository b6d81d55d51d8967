#include "tasks/listing_values.h"

// Compiled code reaches an import cell in steps, such as these on arm64 and on arm:
//
//   adrp x11, page         page           movw r4, low      number
//   add  x11, x11, #low    address        movt r4, high     number, or a relocated address
//   ldr  x1, [x11]         contents       add  r4, pc       address
//   blr  x1                               ldr  r3, [r4]     contents

namespace aotscope {

using Kind = Value::Kind;

ValueTracker::ValueTracker(const Image& image)
    : image_(image),
      cpu_(image.cpu()),
      thread_register_(image.identity().thread_register.value_or(pc_register)),
      fixed_(uint64_t{1} << pc_register | uint64_t{1} << thread_register_) {
  const Os os = image.identity().os.value_or(Os::linux_os);
  for (Register number = 0; number < max_registers; ++number) {
    if (cpu_.is_scratch(number, os)) scratch_ |= 1U << number;
  }
}

void ValueTracker::start(const Method& method, std::span<ListingLine> lines) {
  method_ = method;
  lines_ = lines;
  known = 0;
  table_jumps.clear();
  data_uses.clear();
}

// An instruction's own value already counts from the pc, so the pc itself is address 0.
Value ValueTracker::value_of(Register number, uint32_t index) const {
  if (number == pc_register) return {Kind::address, index};
  if (number == thread_register_) return {Kind::thread, index};
  return uint64_t{known} >> number & 1 ? values[number] : Value{};
}

void ValueTracker::follow(uint32_t index, uint32_t lost) {
  ListingLine& line = lines_[index];
  const Encoding& encoding = *line.instruction.encoding;
  if (encoding.hole == Hole::destination) {
    known &= ~lost;
    // x86 reads its pc by calling the next instruction, which pops it.
    if (encoding.flow == Flow::call && cpu_.arch == Arch::x86 &&
        Rva(line.instruction.value) == address_of(index) + encoding.size) {
      values[cpu_.stack_pointer] = {Kind::pushed_pc, index,
                                    address_of(index).value + encoding.size};
      known |= 1U << cpu_.stack_pointer;
    }
    return;
  }
  if (line.is_data) return;
  line.target = {};
  const Value base = value_of(encoding.base, index);
  const Value result = encoding.operation == Operation::other ? base : result_of(index, base);
  if (encoding.flow == Flow::call || encoding.flow == Flow::jump) transfer(index, result);
  known &= ~lost;
  const Register into = encoding.data[0];
  if (result.kind != Kind::unknown && into < max_registers && !encoding.conditional) {
    values[into] = result;
    known |= 1U << into;
  }
}

Value ValueTracker::result_of(uint32_t index, const Value& base) {
  const Encoding& encoding = *lines_[index].instruction.encoding;
  switch (encoding.operation) {
    case Operation::set:
      return set(index, base);
    case Operation::set_high:
      return set_high(index);
    case Operation::add:
      return add(index, base);
    case Operation::load:
      return access(index, base);
    case Operation::store:
    case Operation::access:
      access(index, base);
      return {};
    default:
      return {};
  }
}

Value ValueTracker::named_address(uint32_t index, uint64_t address) {
  if (cpu_.pointer_size == 4) address &= UINT32_MAX;
  if (lines_[index].refers_to == ListingLine::none) {
    lines_[index].target = image_.target_at(Rva(address));
  }
  return {Kind::address, index, address};
}

std::optional<Rva> ValueTracker::relocate(uint32_t index) {
  ListingLine& line = lines_[index];
  const auto address = image_.relocation_target(address_of(index) + line.instruction->hole_offset);
  if (address) line.instruction.value = static_cast<int64_t>(address->value);
  line.relocated = address.has_value();
  return address;
}

void ValueTracker::pass_name(uint32_t from, uint32_t to) {
  lines_[to].target = lines_[from].target;
  if (from != to) lines_[from].named_again = true;
}

Value ValueTracker::set(uint32_t index, const Value& base) {
  const Instruction instruction = lines_[index].instruction;
  const auto value = static_cast<uint64_t>(instruction.value);
  if (instruction->hole == Hole::page) return {Kind::page, index, value};
  if (instruction->hole == Hole::immediate) return {Kind::number, index, value};
  if (instruction->hole == Hole::absolute) {
    const auto address = relocate(index);
    return address ? named_address(index, address->value) : Value{};
  }
  if (instruction->width != cpu_.pointer_size || base.kind == Kind::pushed_pc) return {};
  if (base.kind == Kind::page || (base.kind == Kind::address && value != 0)) {
    return named_address(index, base.address + value);
  }
  return value == 0 ? base : Value{};
}

Value ValueTracker::set_high(uint32_t index) {
  const Instruction instruction = lines_[index].instruction;
  const Value low = value_of(instruction->data[0], index);
  if (low.kind != Kind::number) return {};
  // A relocation covers a movw and the movt right after it.
  if (low.line + 1 == index) {
    if (const auto address = image_.relocation_target(address_of(low.line))) {
      return named_address(index, address->value);
    }
  }
  return {Kind::number, index,
          (low.address & 0xffff) | static_cast<uint64_t>(instruction.value) << 16};
}

Value ValueTracker::add(uint32_t index, const Value& base) {
  const Instruction instruction = lines_[index].instruction;
  Value left = base;
  left.address += static_cast<uint64_t>(instruction.value);
  Value right = value_of(instruction->index, index);
  if (right.kind == Kind::address) std::swap(left, right);
  if (left.kind != Kind::address) return {};
  if (right.kind == Kind::number) return named_address(index, left.address + right.address);
  if (right.kind != Kind::entry) return {};
  right.address += left.address;
  return right;
}

// Returns what a load gets.
Value ValueTracker::access(uint32_t index, const Value& base) {
  ListingLine& line = lines_[index];
  const Instruction instruction = line.instruction;
  const auto offset = static_cast<uint64_t>(instruction.value);
  if (instruction->hole == Hole::absolute) {
    const auto cell = relocate(index);
    return cell ? access_cell(index, base, *cell) : Value{};
  }
  if (instruction->index != no_register) {
    return base.kind == Kind::address ? Value{Kind::entry, index, 0, base.address + offset}
                                      : Value{};
  }
  switch (base.kind) {
    case Kind::page:
    case Kind::address:
      return access_cell(index, base, Rva(base.address + offset));
    case Kind::pushed_pc:
      return offset == 0 ? Value{Kind::address, index, base.address} : Value{};
    case Kind::thread:
      line.target = image_.thread_field(static_cast<uint32_t>(offset));
      return line.target ? Value{Kind::field, index, offset} : Value{};
    case Kind::contents: {
      const bool is_method = lines_[base.line].target.kind == Target::Kind::method;
      if (!is_method || offset != image_.identity().entry_point_offset) return {};
      return {Kind::code, base.line, base.address};
    }
    default:
      return {};
  }
}

Value ValueTracker::access_cell(uint32_t index, const Value& base, Rva cell) {
  ListingLine& line = lines_[index];
  const Encoding& encoding = *line.instruction.encoding;
  if (const auto offset = method_.offset_of(cell)) {
    if (encoding.hole == Hole::none) data_uses.push_back({*offset, encoding.width});
  } else if (base.address == cell.value && lines_[base.line].target) {
    pass_name(base.line, index);
  } else {
    line.target = image_.target_at(cell);
  }
  if (line.target) return {Kind::contents, index, cell.value};
  // A literal that the loader fills in with an address.
  if (encoding.hole != Hole::address || !cpu_.link_register) return {};
  const std::optional<Rva> address = image_.relocation_target(cell);
  if (!address || encoding.width != cpu_.pointer_size) return {};
  return {Kind::address, index, address->value};
}

void ValueTracker::transfer(uint32_t index, const Value& destination) {
  switch (destination.kind) {
    case Kind::entry:
      if (lines_[index].instruction->flow == Flow::jump)
        table_jumps.push_back({index, destination});
      break;
    case Kind::field:  // every use of the thread register keeps its name
      lines_[index].target = lines_[destination.line].target;
      break;
    case Kind::address:
    case Kind::contents:
    case Kind::code:
      pass_name(destination.line, index);
      break;
    default:
      break;
  }
}

}  // namespace aotscope
