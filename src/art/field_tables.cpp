#include "art/field_tables.h"

#include <unordered_set>

#include "base/leb128.h"
#include "base/limits.h"
#include "dex/code.h"

namespace aotscope::art {
namespace {

struct BitField {
  uint64_t start = 0;
  uint64_t width = 0;
};

// Rows of equal size, from a position in bits.
struct Rows {
  uint64_t start = 0;
  uint64_t count = 0;
  uint64_t width = 0;

  uint64_t end() const { return start + count * width; }
};

// Where everything is in one method's tables. Positions are in bits.
struct Layout {
  Rows maps;
  BitField offset, dex_pc, dex_registers, inlining, register_mask, stack_mask;
  Rows register_masks;  // from 124; before that, the masks are in the maps
  Rows stack_masks;
  Rows inlined;
  BitField inlined_method, inlined_dex_pc, inlined_registers;
  uint64_t dex_register_maps = 0;
  std::vector<DexRegister> places;
};

uint32_t read_count(Cursor& cursor) { return static_cast<uint32_t>(read_uleb128(cursor)); }

// Each field is given by the byte that says where it ends.
void read_fields(Cursor& cursor, uint64_t start, std::initializer_list<BitField*> fields) {
  for (BitField* field : fields) {
    const uint8_t end = cursor.u8();
    if (end < start || end - start > 32) cursor.fail("a field has an impossible width");
    *field = {start, end - start};
    start = end;
  }
}

// One byte has the kind in three bits and a small value above; a large value follows in four more.
void read_places(Cursor& cursor, uint32_t count, CodeFormat format, Layout& out) {
  using enum DexRegister::Kind;
  constexpr DexRegister::Kind first_kinds[] = {dead,     stack, in_register, in_float_register,
                                               constant, stack, constant,    dead};
  constexpr DexRegister::Kind later_kinds[] = {
      stack,    in_register, in_register_high, in_float_register, in_float_register_high,
      constant, stack,       constant};
  const bool is_first = format == CodeFormat::byte_fields;
  out.places.resize(cursor.checked_count(count));
  for (DexRegister& place : out.places) {
    const uint8_t byte = cursor.u8();
    const uint32_t value = (byte & 7) >= (is_first ? 5 : 6) ? cursor.u32() : byte >> 3;
    place.kind = (is_first ? first_kinds : later_kinds)[byte & 7];
    place.value = static_cast<int32_t>(place.kind == stack ? value * 4 : value);
  }
}

Layout read_byte_fields(Cursor cursor) {
  Layout out;
  cursor.skip(4);  // the size of it all
  const uint16_t sizes = cursor.u16();
  const uint32_t places = cursor.u32();
  out.maps.count = cursor.u32();
  const uint32_t stack_mask_bytes = cursor.checked_count(cursor.u32());
  read_places(cursor, places, CodeFormat::byte_fields, out);
  const auto next = [&](uint64_t bytes) {
    return BitField{std::exchange(out.maps.width, out.maps.width + bytes * 8), bytes * 8};
  };
  const auto sized = [&](unsigned shift) {
    if ((sizes >> shift & 7) > 4) cursor.fail("a field has an impossible width");
    return next(sizes >> shift & 7);
  };
  out.register_mask = sized(13);
  out.stack_mask = next(stack_mask_bytes);
  out.dex_pc = sized(7);
  out.offset = sized(10);
  out.dex_registers = sized(4);
  sized(1);  // this compiler inlines only code that needs no stack map
  out.maps.start = cursor.position() * 8;
  out.dex_register_maps = out.maps.end();
  return out;
}

// Returns the width of a row. Its first bit says whether it is the innermost frame.
uint64_t read_inlined_fields(Cursor& cursor, Layout& out) {
  BitField unused;
  read_fields(cursor, 1,
              {&out.inlined_method, &out.inlined_dex_pc, &unused, &out.inlined_registers});
  return out.inlined_registers.start + out.inlined_registers.width;
}

Layout read_bit_fields(Cursor cursor) {
  Layout out;
  read_count(cursor);  // the size of it all
  out.maps.count = read_count(cursor);
  out.maps.width = uint64_t{cursor.checked_count(read_count(cursor))} * 8;
  const uint32_t places = read_count(cursor);
  read_fields(cursor, 0,
              {&out.offset, &out.dex_pc, &out.dex_registers, &out.inlining, &out.register_mask});
  out.stack_mask.start = out.register_mask.start + out.register_mask.width;
  out.stack_mask.width = out.maps.width - out.stack_mask.start;
  if (out.inlining.width > 0) out.inlined.width = align_up(read_inlined_fields(cursor, out), 8);
  out.maps.start = cursor.position() * 8;
  cursor.seek(out.maps.end() / 8);
  read_places(cursor, places, CodeFormat::bit_fields, out);
  out.inlined.start = out.dex_register_maps = cursor.position() * 8;
  return out;
}

Layout read_shared_masks(Cursor cursor) {
  Layout out;
  read_count(cursor);  // how many dex register maps there are
  const uint32_t map_bytes = read_count(cursor);
  const uint32_t places = read_count(cursor);
  const uint32_t place_bytes = read_count(cursor);
  out.maps.count = read_count(cursor);
  read_fields(cursor, 0,
              {&out.offset, &out.dex_pc, &out.dex_registers, &out.inlining, &out.register_mask,
               &out.stack_mask});
  out.maps.width = out.stack_mask.start + out.stack_mask.width;
  out.register_masks = {.count = read_count(cursor), .width = read_count(cursor)};
  out.stack_masks = {.count = read_count(cursor), .width = read_count(cursor)};
  Rows calls{.count = read_count(cursor)};
  cursor.skip(2);
  calls.width = cursor.u8();
  if (out.inlining.width > 0) {
    out.inlined = {.count = read_count(cursor), .width = read_inlined_fields(cursor, out)};
  }
  out.dex_register_maps = cursor.position() * 8;
  cursor.skip(map_bytes);
  Cursor catalogue(cursor.take(place_bytes));
  read_places(catalogue, places, CodeFormat::shared_masks, out);
  uint64_t position = cursor.position() * 8;
  for (Rows* rows : {&out.maps, &out.register_masks, &out.stack_masks, &calls, &out.inlined}) {
    rows->start = position;
    position = rows->end();
    if (rows->count * rows->width > cursor.remaining() * 8) cursor.fail("a table is cut short");
  }
  return out;
}

class Reader {
 public:
  Reader(const CompiledMethod& method, StackMaps& out)
      : method_(method),
        bytes_(method.header.code_info),
        format_(method.oat.version().code),
        layout_(format_ == CodeFormat::byte_fields  ? read_byte_fields(Cursor(bytes_))
                : format_ == CodeFormat::bit_fields ? read_bit_fields(Cursor(bytes_))
                                                    : read_shared_masks(Cursor(bytes_))),
        out_(out) {}

  void read() {
    const bool is_first = format_ == CodeFormat::byte_fields;
    const uint64_t unit = shares_masks() ? method_.instruction_alignment() : 1;
    out_.own_dex_registers = registers_of(method_.index);
    const uint32_t count = method_.checked_map_count(layout_.maps.count);
    for (uint32_t index = 0; index < count; ++index) {
      const uint64_t row = layout_.maps.start + index * layout_.maps.width;
      out_.add(get(row, layout_.offset) * unit, get(row, layout_.dex_pc) - (is_first ? 0 : 1));
      if (out_.wants_values) read_masks(row);
      // "None" is all ones in the first format. The others store every value plus one.
      uint32_t registers = get(row, layout_.dex_registers) - (is_first ? 0 : 1);
      if (is_first && registers + uint64_t{1} == uint64_t{1} << layout_.dex_registers.width) {
        registers = no_value;
      }
      const bool has_registers = read_dex_registers(method_.index, registers, false);
      read_inlining(get(row, layout_.inlining) - 1, has_registers);
    }
  }

 private:
  bool shares_masks() const { return format_ == CodeFormat::shared_masks; }

  uint32_t get(uint64_t row, BitField field) const {
    BitCursor cursor(bytes_, row + field.start);
    return static_cast<uint32_t>(cursor.bits(std::min<unsigned>(field.width, 32)));
  }

  uint64_t row_of(const Rows& rows, uint32_t index) const {
    if (index >= rows.count && rows.width > 0)
      bytes_.fail(0, "an index is past the end of its table");
    return rows.start + index * rows.width;
  }

  std::optional<uint32_t> registers_of(uint32_t method) const {
    if (!out_.wants_values || method_.dex == nullptr) return std::nullopt;
    const std::optional<dex::Code> code = dex::Code::of(*method_.dex, method);
    return code ? std::optional(code->registers()) : std::nullopt;
  }

  void read_masks(uint64_t row) {
    uint32_t registers = get(row, layout_.register_mask);
    BitField stack{row + layout_.stack_mask.start, layout_.stack_mask.width};
    if (shares_masks()) {
      registers = get(row_of(layout_.register_masks, registers), {0, layout_.register_masks.width});
      stack = {row_of(layout_.stack_masks, get(row, layout_.stack_mask)),
               layout_.stack_masks.width};
    }
    out_.entries.back().register_mask = registers;
    out_.add_stack_mask(BitCursor(bytes_, stack.start), stack.width);
  }

  void read_inlining(uint32_t first, bool has_registers) {
    if (first == no_value) return;
    uint64_t row = layout_.inlined.start + first * (shares_masks() ? layout_.inlined.width : 8);
    for (bool is_last = false; !is_last; row += layout_.inlined.width) {
      is_last = get(row, {0, 1}) != 0;
      uint32_t method = get(row, layout_.inlined_method);
      if (shares_masks()) {
        Cursor methods(method_.header.inlined_methods);
        if (method >= read_count(methods)) methods.fail("an index is past the end of its table");
        method = methods.rest().u16(uint64_t{method} * 2);
      }
      out_.add_inlined({.method = method, .dex_pc = get(row, layout_.inlined_dex_pc) - 1});
      has_registers = has_registers &&
                      read_dex_registers(method, get(row, layout_.inlined_registers) - 1, true);
    }
  }

  // Returns whether it added the frame's registers, so that those of the next frame can follow.
  bool read_dex_registers(uint32_t method, uint32_t map, bool is_inlined) {
    if (map == no_value && !is_inlined) return false;
    const std::optional<uint32_t> count =
        is_inlined ? registers_of(method) : out_.own_dex_registers;
    if (!count) return false;
    const std::span<DexRegister> added = out_.add_dex_registers(*count);
    if (map == no_value) return true;
    BitCursor live(bytes_, layout_.dex_register_maps + uint64_t{map} * 8);
    BitCursor indices(bytes_, live.position() + align_up(*count, 8));
    const std::vector<DexRegister>& places = layout_.places;
    const auto width =
        static_cast<unsigned>(std::bit_width(std::max<size_t>(places.size(), 1) - 1));
    for_each_set_bit(live, *count, [&](uint32_t number) {
      const uint64_t index = indices.bits(width);
      if (index >= places.size()) indices.fail("a dex register's place is not in the catalogue");
      added[number] = places[index];
    });
    return true;
  }

  const CompiledMethod& method_;
  Bytes bytes_;
  CodeFormat format_;
  Layout layout_;
  StackMaps& out_;
};

// The last maps are those of the catch blocks: one for each, at its handler's dex pc.
void mark_catch_blocks(const CompiledMethod& method, StackMaps& out) {
  const auto code = method.dex != nullptr ? dex::Code::of(*method.dex, method.index) : std::nullopt;
  if (!code) return;
  std::unordered_set<uint32_t> handler_pcs;
  std::vector<dex::Handler> handlers;
  size_t bytes = 0;
  for (uint32_t index = 0; index < code->try_count(); ++index) {
    code->handlers(index, handlers);
    // Try blocks share their lists of handlers.
    bytes += std::span(handlers).size_bytes();
    if (bytes > Limits::gc_info_bytes(method.header.code_size))
      throw_damaged("try blocks: too many handlers");
    for (const dex::Handler& handler : handlers) handler_pcs.insert(handler.pc);
  }
  for (auto entry = out.entries.rbegin(); entry != out.entries.rend(); ++entry) {
    if (entry->inlined.count > 0 || handler_pcs.erase(entry->dex_pc) == 0) break;
    entry->kind = StackMap::Kind::catch_entry;
  }
}

}  // namespace

void decode_field_tables(const CompiledMethod& method, StackMaps& out) {
  Reader(method, out).read();
  mark_catch_blocks(method, out);
}

}  // namespace aotscope::art
