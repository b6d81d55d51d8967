#include "art/stack_maps.h"

#include <algorithm>

#include "art/bit_tables.h"
#include "art/field_tables.h"
#include "art/quick_tables.h"
#include "base/error.h"
#include "base/limits.h"

namespace aotscope::art {
namespace {

// Stack maps share their lists, so one method's could otherwise add up to the square of its size.
constexpr size_t most_items = Limits::gc_live_set_bytes / 64;

// Makes a slice at the end of a list cover `count` items that are about to be added.
void extend(StackMaps::Slice& slice, size_t list_size, uint32_t count) {
  if (list_size + count > most_items) throw_damaged("stack maps: they list too many values");
  slice = {static_cast<uint32_t>(list_size) - slice.count, slice.count + count};
}

// Before 225 an inlined method's index counts in its caller's dex file, which in a boot image may
// be another than the compiled method's. Nothing says which.
void mark_foreign_frames(const dex::DexFile& dex, StackMaps& maps) {
  for (const StackMaps::Entry& entry : maps.entries) {
    bool is_foreign = false;
    for (InlinedMethod& frame :
         std::span(maps.inlined).subspan(entry.inlined.first, entry.inlined.count)) {
      if (is_foreign) frame.dex_file = InlinedMethod::unknown_dex_file;
      is_foreign |= dex.definition(frame.method).code_offset == 0;
    }
  }
}

}  // namespace

void StackMaps::add(uint64_t offset, uint32_t dex_pc, StackMap::Kind kind) {
  if (offset > UINT32_MAX) throw_damaged("stack maps: one is at offset {:#x}", offset);
  Entry& entry = entries.emplace_back();
  entry.offset = static_cast<uint32_t>(offset);
  entry.dex_pc = dex_pc;
  entry.kind = kind;
}

void StackMaps::add_inlined(const InlinedMethod& method) {
  Slice& slice = entries.back().inlined;
  if (slice.count == Limits::nesting_depth) throw_damaged("stack maps: inlining has no end");
  extend(slice, inlined.size(), 1);
  inlined.push_back(method);
}

void StackMaps::add_stack_slot(uint32_t slot) {
  if (slot >= Limits::gc_slots) throw_damaged("stack maps: a stack slot is beyond any frame");
  extend(entries.back().stack_slots, stack_slots.size(), 1);
  stack_slots.push_back(slot);
}

void StackMaps::add_stack_mask(BitCursor mask, uint64_t bits) {
  if (bits > Limits::gc_slots) mask.fail("a stack mask is larger than any frame");
  for_each_set_bit(mask, static_cast<uint32_t>(bits), [&](uint32_t bit) { add_stack_slot(bit); });
}

std::span<DexRegister> StackMaps::add_dex_registers(uint32_t count) {
  extend(entries.back().dex_registers, dex_registers.size(), count);
  dex_registers.resize(dex_registers.size() + count);
  return std::span(dex_registers).last(count);
}

uint32_t CompiledMethod::instruction_alignment() const {
  const Arch arch = oat.cpu().arch;
  return arch == Arch::arm64 ? 4 : arch == Arch::arm ? 2 : 1;
}

uint32_t CompiledMethod::checked_map_count(uint64_t count) const {
  if (count > 2 * uint64_t{header.code_size} + 16) {
    header.code_info.fail(0, format("{} are too many for the method's code", count));
  }
  return static_cast<uint32_t>(count);
}

void decode_stack_maps(const CompiledMethod& method, StackMaps& out) {
  out.entries.clear();
  out.inlined.clear();
  out.stack_slots.clear();
  out.dex_registers.clear();
  out.own_dex_registers.reset();
  if (!method.header.reference_map.empty()) {
    decode_quick_tables(method, out);
  } else if (method.header.code_info.empty()) {
    return;
  } else if (method.oat.version().code < CodeFormat::bit_tables) {
    decode_field_tables(method, out);
  } else {
    decode_bit_tables(method, out);
  }
  if (method.dex != nullptr && !method.oat.version().reaches_other_dex_files()) {
    mark_foreign_frames(*method.dex, out);
  }
  // Those of catch blocks are stored after all the others.
  if (!std::ranges::is_sorted(out.entries, {}, &StackMaps::Entry::offset)) {
    std::ranges::stable_sort(out.entries, {}, &StackMaps::Entry::offset);
  }
}

void fill_gc_map(const Cpu& cpu, const MethodHeader& header, const StackMaps& maps, GcMap& out) {
  out.clear();
  out.code_length = header.code_size;
  out.header.frame_size = header.frame_size;
  out.header.saved_registers = saved_registers(header, cpu);
  out.header.saved_float_registers = header.float_spills;
  out.header.dex_registers = maps.own_dex_registers;

  // The slots are the registers that any map has, and then the stack slots.
  uint32_t registers = 0;
  for (const StackMaps::Entry& entry : maps.entries) registers |= entry.register_mask;
  uint8_t slot_of_register[max_registers];
  for (; registers != 0; registers &= registers - 1) {
    slot_of_register[std::countr_zero(registers)] = static_cast<uint8_t>(out.slots.size());
    out.slots.push_back({{Location::Base::in_register, std::countr_zero(registers)}});
  }
  thread_local std::vector<uint32_t> slot_of_word;
  slot_of_word.assign(maps.stack_slots.empty() ? 0 : std::ranges::max(maps.stack_slots) + 1, 0);
  for (const uint32_t word : maps.stack_slots) slot_of_word[word] = 1;
  for (uint32_t word = 0; word < slot_of_word.size(); ++word) {
    if (slot_of_word[word] == 0) continue;
    slot_of_word[word] = static_cast<uint32_t>(out.slots.size());
    out.slots.push_back({{Location::Base::sp, static_cast<int32_t>(word * 4)}});
  }

  out.size_live_sets(out.slots.size());
  LiveSetId live = out.add_live_sets(maps.entries.size());
  for (const StackMaps::Entry& entry : maps.entries) {
    for (uint32_t bits = entry.register_mask; bits != 0; bits &= bits - 1) {
      out.set_live(live, slot_of_register[std::countr_zero(bits)]);
    }
    for (uint32_t i = 0; i < entry.stack_slots.count; ++i) {
      out.set_live(live, slot_of_word[maps.stack_slots[entry.stack_slots.first + i]]);
    }
    out.safepoints.push_back({entry.offset, live});
    out.stack_maps.push_back({entry.kind, if_any(entry.dex_pc), entry.inlined.first,
                              entry.inlined.count, entry.dex_registers.first,
                              entry.dex_registers.count});
    if (!out.slots.empty()) ++live;
  }
  for (const InlinedMethod& frame : maps.inlined) {
    out.inlined_frames.push_back({if_any(frame.method), if_any(frame.dex_pc)});
  }
  out.dex_registers = maps.dex_registers;
}

}  // namespace aotscope::art
