#include "tasks/listing_switch.h"

// A switch compares its index with the number of cases, loads an entry, and jumps. An entry is an
// offset from some address in the method, or an address that the loader writes, or for Thumb's tbb
// and tbh a count of halfwords from the table.

namespace aotscope {
namespace {

// From the comparison that guards the load. A compiler that knows the index's range leaves it out.
std::optional<uint64_t> case_count(std::span<const ListingLine> lines, uint32_t load) {
  constexpr uint32_t furthest = 12;
  Register index = lines[load].instruction->index;
  std::string_view condition;
  for (uint32_t at = load; at-- > 0 && load - at <= furthest && index < max_registers;) {
    const Instruction instruction = lines[at].instruction;
    if (instruction->flow == Flow::jump && instruction->conditional) {
      condition = instruction->mnemonic();
      if (condition.ends_with(".w")) condition.remove_suffix(2);
    } else if (instruction->operation == Operation::compare && instruction->base == index) {
      const auto is = [&](auto... endings) { return (condition.ends_with(endings) || ...); };
      const auto limit = static_cast<uint32_t>(instruction.value);
      if (is("ja", "jbe", "hi", "ls")) return uint64_t{limit} + 1;
      if (is("jae", "jb", "hs", "lo")) return limit;
      break;
    } else if ((instruction->writes >> index & 1) != 0) {
      if (instruction->operation != Operation::set || instruction.value != 0) break;
      index = instruction->base;
    }
  }
  return std::nullopt;
}

}  // namespace

JumpTable read_jump_table(const Image& image, const Listing& listing,
                          const ValueTracker::TableJump& jump, size_t most_cases) {
  const Encoding& load = *listing.lines[jump.entry.line].instruction.encoding;
  const bool counts_halfwords = load.mnemonic().starts_with("tb");
  JumpTable table = {.address = Rva(jump.entry.table),
                     .entry_size = load.width,
                     .jump_offset = listing.lines[jump.line].offset};
  const bool absolute = jump.entry.address == 0 && !counts_halfwords;
  if (!counts_halfwords && load.width != (absolute ? image.cpu().pointer_size : 4)) return table;

  const Bytes entries = image.bytes_from(table.address);
  const auto destination_at = [&](uint64_t at) {
    if (absolute) return image.relocation_target(table.address + at).value_or(Rva());
    if (!counts_halfwords) return Rva(jump.entry.address + static_cast<uint64_t>(entries.i32(at)));
    return table.address + uint64_t{2} * (load.width == 1 ? entries.u8(at) : entries.u16(at));
  };
  const uint64_t thumb_bit = listing.instruction_set == InstructionSet::thumb ? 1 : 0;
  const std::optional<uint64_t> count = case_count(listing.lines, jump.entry.line);
  const bool is_inline = listing.method.offset_of(table.address).has_value();
  uint64_t end = std::min<uint64_t>(count.value_or(most_cases), most_cases) * load.width;
  for (uint64_t at = 0; at < end && entries.has(at, load.width); at += load.width) {
    const Rva destination(destination_at(at).value & ~thumb_bit);
    const std::optional<uint32_t> offset = listing.method.offset_of(destination);
    if (!offset) break;
    // Code follows an inline table, and is out of step until the table is known to be data.
    if (!is_inline && listing.line_at(*offset) == ListingLine::none) break;
    if (is_inline && destination >= table.address) end = std::min(end, destination - table.address);
    if (at < end) table.cases.push_back(*offset);
  }
  return table;
}

}  // namespace aotscope
