#include "coreclr/range_map.h"

namespace aotscope::coreclr {
namespace {

// The lowest bit of a link says that what it leads to can be unloaded.
ProcessAddress follow(const Instance& clr, ProcessAddress link) {
  return ProcessAddress(clr.pointer_or_null(link).value & ~uint64_t{1});
}

}  // namespace

std::optional<CodeRange> range_at(const Instance& clr, ProcessAddress address) {
  const Layout::CodeRange& at = clr.layout.range;
  ProcessAddress node = clr.globals.range_map;
  for (const unsigned shift : {49, 41, 33, 25, 17}) {
    node = follow(clr, node + (address.value >> shift & 0xff) * pointer_size);
    if (!node) return std::nullopt;
  }

  constexpr unsigned most_fragments = 256;  // a chunk has room for 32 pages
  for (unsigned count = 0; node; node = follow(clr, node + at.fragment_next)) {
    if (++count > most_fragments) {
      throw_damaged("the list of code ranges near {:#x} does not end", address.value);
    }
    if (address < clr.pointer_or_null(node + at.fragment_start) ||
        address >= clr.pointer_or_null(node + at.fragment_end)) {
      continue;
    }
    constexpr uint32_t is_heap = 2;
    const Memory& memory = clr.memory;
    const ProcessAddress section = memory.pointer(node + at.fragment_section);
    CodeRange range{memory.pointer(section + at.start)};
    if ((memory.u32(section + at.flags) & is_heap) != 0) {
      range.heap = memory.pointer(section + at.heap);
    } else {
      range.module = memory.pointer(section + at.module);
    }
    return range;
  }
  return std::nullopt;
}

std::optional<ProcessAddress> block_before(const Instance& clr, ProcessAddress heap,
                                           ProcessAddress address) {
  const Layout::CodeRange& at = clr.layout.range;
  const Memory& memory = clr.memory;
  if (address < memory.pointer(heap + at.heap_start) ||
      address >= memory.pointer(heap + at.heap_end)) {
    return std::nullopt;
  }
  const ProcessAddress base = memory.pointer(heap + at.heap_map_base);
  const ProcessAddress map = memory.pointer(heap + at.heap_map);

  constexpr uint64_t bucket_size = 32;
  constexpr uint64_t buckets_per_word = 8;
  constexpr uint64_t word_span = bucket_size * buckets_per_word;
  constexpr uint64_t code_alignment = 4;
  constexpr uint32_t first_offset_nibble = 9;
  constexpr uint64_t most_words = (4 << 20) / word_span;
  const uint64_t last = (address - base) / word_span;
  for (uint64_t back = 0; back <= last && back < most_words; ++back) {
    const uint64_t index = last - back;
    uint32_t word = memory.read(map + index * 4, 4, "map of JIT code").u32(0);
    if (const uint32_t low = word & 15; low >= first_offset_nibble) {
      return base + (word - low) + (low - first_offset_nibble) * code_alignment;
    }
    // The last bucket has the lowest nibble.
    for (uint64_t bucket = buckets_per_word - 1; word != 0; word >>= 4, --bucket) {
      const uint64_t nibble = word & 15;
      const ProcessAddress start =
          base + index * word_span + bucket * bucket_size + (nibble - 1) * code_alignment;
      if (nibble != 0 && start <= address) return start;
    }
  }
  return std::nullopt;
}

}  // namespace aotscope::coreclr
