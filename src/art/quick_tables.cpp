#include "art/quick_tables.h"

#include <unordered_map>

#include "base/error.h"
#include "base/leb128.h"
#include "dex/code.h"

namespace aotscope::art {
namespace {

// By dex register. The locals lie under the saved registers, and the arguments in the caller's
// frame.
std::vector<DexRegister> homes_of(const CompiledMethod& method, const dex::Code& code) {
  const MethodHeader& header = method.header;
  const Cpu& cpu = method.oat.cpu();
  const uint32_t saved = std::popcount(header.core_spills) * cpu.pointer_size +
                         std::popcount(header.float_spills) * (cpu.arch == Arch::arm ? 4 : 8) + 4;
  const uint32_t locals = code.registers() - code.arguments();
  std::vector<DexRegister> homes(code.registers());
  for (uint32_t number = 0; number < homes.size(); ++number) {
    const uint32_t first_argument =
        header.frame_size + (number < locals ? -saved : cpu.pointer_size);
    homes[number] = {DexRegister::Kind::stack,
                     static_cast<int32_t>(first_argument + (number - locals) * 4)};
  }
  if (header.code_info.empty()) return homes;

  // A dex register, plus two, for each saved machine register in turn. 1 ends the general ones.
  Cursor promoted(header.code_info);
  uint32_t spills = header.core_spills;
  for (uint64_t left = read_uleb128(promoted); left > 0 && spills != 0; --left) {
    const auto entry = static_cast<uint16_t>(read_uleb128(promoted));
    if (entry == 1) break;
    if (entry - 2U < homes.size()) {
      homes[entry - 2] = {DexRegister::Kind::in_register, std::countr_zero(spills)};
    }
    spills &= spills - 1;
  }
  return homes;
}

// A hash table, whose rows are a code offset and a bitmap.
std::unordered_map<uint32_t, Bytes> read_bitmaps(const CompiledMethod& method) {
  Cursor cursor(method.header.reference_map);
  const uint16_t widths = cursor.u16();
  const unsigned offset_bytes = widths & 7;
  std::unordered_map<uint32_t, Bytes> bitmaps;
  for (uint32_t left = method.checked_map_count(cursor.u16()); left > 0; --left) {
    const uint64_t offset = BitCursor(cursor.take(offset_bytes)).bits(offset_bytes * 8);
    bitmaps.emplace(static_cast<uint32_t>(offset), cursor.take(widths >> 3));
  }
  return bitmaps;
}

void add_references(Bytes bitmap, std::span<const DexRegister> homes, StackMaps& out) {
  BitCursor bits(bitmap);
  const auto count = static_cast<uint32_t>(std::min(bitmap.size() * 8, homes.size()));
  for_each_set_bit(bits, count, [&](uint32_t number) {
    const DexRegister home = homes[number];
    if (home.kind == DexRegister::Kind::stack) {
      out.add_stack_slot(static_cast<uint32_t>(home.value) / 4);
    } else {
      out.entries.back().register_mask |= 1U << home.value;
    }
  });
}

}  // namespace

void decode_quick_tables(const CompiledMethod& method, StackMaps& out) {
  if (method.header.pc_map.empty()) return;
  std::vector<DexRegister> homes;
  std::unordered_map<uint32_t, Bytes> bitmaps;
  if (out.wants_values) {
    const auto code =
        method.dex != nullptr ? dex::Code::of(*method.dex, method.index) : std::nullopt;
    if (!code) throw_damaged("reference map: the method has no bytecode");
    out.own_dex_registers = code->registers();
    homes = homes_of(method, *code);
    bitmaps = read_bitmaps(method);
  }
  // The return addresses and then the handlers, each as the distances from the last.
  Cursor cursor(method.header.pc_map);
  const uint32_t count = method.checked_map_count(read_uleb128(cursor));
  const uint64_t calls = read_uleb128(cursor);
  uint32_t offset = 0;
  uint32_t dex_pc = 0;
  for (uint32_t index = 0; index < count; ++index) {
    if (index == calls) offset = dex_pc = 0;
    offset += static_cast<uint32_t>(read_uleb128(cursor));
    dex_pc += static_cast<uint32_t>(read_sleb128(cursor));
    out.add(offset, dex_pc, index < calls ? StackMap::Kind::normal : StackMap::Kind::catch_entry);
    const auto bitmap = bitmaps.find(offset);
    if (index < calls && bitmap != bitmaps.end()) add_references(bitmap->second, homes, out);
  }
}

}  // namespace aotscope::art
