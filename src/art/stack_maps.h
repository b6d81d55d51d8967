#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "art/method_header.h"
#include "base/bit_cursor.h"
#include "dex/dex_file.h"
#include "image/gc_map.h"

// A stack map describes a frame at one place where the runtime may look at it: after a call, after
// a load that can fault, or at the start of a catch block. It gives the dex pc, the methods inlined
// there, the registers and stack slots that hold references and, where the frame may have to be
// handed to the interpreter, the place of each dex register. Every encoding decodes to StackMaps.

namespace aotscope::art {

inline constexpr uint32_t no_value = UINT32_MAX;

inline std::optional<uint32_t> if_any(uint32_t value) {
  return value == no_value ? std::nullopt : std::optional(value);
}

// Calls visit(bit number) for each bit that is set among the next `count`.
template <typename Visit>
void for_each_set_bit(BitCursor& cursor, uint32_t count, Visit visit) {
  for (uint32_t first = 0; first < count; first += BitCursor::max_width) {
    uint64_t bits = cursor.bits(std::min(count - first, BitCursor::max_width));
    for (; bits != 0; bits &= bits - 1) visit(first + std::countr_zero(bits));
  }
}

struct InlinedMethod {
  static constexpr uint32_t unknown_dex_file = no_value - 1;

  uint32_t method = no_value;
  uint32_t dex_pc = no_value;
  uint32_t dex_file = no_value;     // if it is not that of the compiled method
  bool on_boot_class_path = false;  // `dex_file` counts that path's files, not the OAT file's

  // The bounds check of this intrinsic gets a frame without a dex pc, whose index is of no use.
  bool is_char_at() const { return dex_pc == no_value; }
  // Among the OAT file's dex files. No checksums of the boot class path's are recorded, so none of
  // those can be trusted.
  uint32_t own_dex_file(uint32_t of_compiled_method) const {
    return on_boot_class_path ? unknown_dex_file : if_any(dex_file).value_or(of_compiled_method);
  }
};

struct StackMaps {
  struct Slice {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  struct Entry {
    uint32_t offset = 0;
    uint32_t dex_pc = no_value;
    StackMap::Kind kind = StackMap::Kind::normal;
    uint32_t register_mask = 0;
    Slice inlined;  // outermost first
    Slice stack_slots;
    Slice dex_registers;
  };

  // Without it, decoders leave out the masks and the dex registers, which are most of the work.
  bool wants_values = false;
  std::vector<Entry> entries;  // by offset; of those at one offset, a catch block's is last
  std::vector<InlinedMethod> inlined;
  std::vector<uint32_t> stack_slots;  // in units of four bytes from sp
  std::vector<DexRegister> dex_registers;
  std::optional<uint32_t> own_dex_registers;
  std::vector<DexRegister> latest_dex_registers;  // a decoder's scratch

  std::span<const InlinedMethod> inlined_at(const Entry& entry) const {
    return std::span(inlined).subspan(entry.inlined.first, entry.inlined.count);
  }

  // For decoders. All but the first add to the last entry, and throw past the limits.
  void add(uint64_t offset, uint32_t dex_pc, StackMap::Kind kind = StackMap::Kind::normal);
  void add_inlined(const InlinedMethod& method);
  void add_stack_slot(uint32_t slot);
  void add_stack_mask(BitCursor mask, uint64_t bits);
  std::span<DexRegister> add_dex_registers(uint32_t count);
};

// What the decoders read.
struct CompiledMethod {
  const OatFile& oat;
  MethodHeader header;
  // Before 170 only the dex file says how many registers a method has, and where its handlers are.
  const dex::DexFile* dex = nullptr;
  uint32_t index = 0;

  // Offsets are stored in these units from 124 on.
  uint32_t instruction_alignment() const;
  // Rows may be zero bits wide, so the code's size bounds their number.
  uint32_t checked_map_count(uint64_t count) const;
};

// Keeps wants_values, and the memory.
void decode_stack_maps(const CompiledMethod& method, StackMaps& out);

void fill_gc_map(const Cpu& cpu, const MethodHeader& header, const StackMaps& maps, GcMap& out);

}  // namespace aotscope::art
