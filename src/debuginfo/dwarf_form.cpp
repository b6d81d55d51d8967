#include "debuginfo/dwarf_form.h"

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/error.h"
#include "base/leb128.h"

namespace aotscope::dwarf {

using namespace llvm::dwarf;

void Sections::charge(uint64_t bytes) const {
  constexpr uint64_t most_passes = 16;
  const uint64_t present =
      info.size() + abbrev.size() + line.size() + ranges.size() + rnglists.size();
  if (decoded_.fetch_add(bytes, std::memory_order_relaxed) + bytes > most_passes * present) {
    throw_damaged("the DWARF tables overlap each other");
  }
}

uint64_t read_unit_end(Cursor& cursor, Encoding& encoding) {
  uint64_t length = cursor.u32();
  encoding.offset_size = length == DW_LENGTH_DWARF64 ? 8 : 4;
  if (encoding.offset_size == 8) length = cursor.u64();
  if (length > UINT64_MAX / 2) cursor.fail("a unit's length is out of range");
  return cursor.position() + length;
}

void check_encoding(const Cursor& cursor, Encoding encoding) {
  if (encoding.version < 2 || encoding.version > 5) {
    cursor.fail(format("DWARF version {} is not known", encoding.version));
  }
  if (encoding.address_size != 4 && encoding.address_size != 8) {
    cursor.fail("an address has neither 4 nor 8 bytes");
  }
}

Value read_value(Cursor& cursor, uint64_t form, Encoding encoding) {
  if (form == DW_FORM_indirect) form = read_uleb128(cursor);
  const auto value = [&](uint64_t number) { return Value{static_cast<uint16_t>(form), number}; };
  const auto block = [&](uint64_t size) {
    cursor.skip(size);
    return value(cursor.position() - size);
  };
  switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
      return value(1);
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return value(cursor.u8());
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
      return value(cursor.u16());
    case DW_FORM_strx3:
    case DW_FORM_addrx3: {
      const uint32_t low = cursor.u16();
      return value(low | cursor.u8() << 16);
    }
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return value(cursor.u32());
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
      return value(cursor.u64());
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return value(read_uleb128(cursor));
    case DW_FORM_sdata:
      return value(read_sleb128(cursor));
    case DW_FORM_addr:
      return value(cursor.pointer(encoding.address_size));
    case DW_FORM_ref_addr:
      return value(
          cursor.pointer(encoding.version == 2 ? encoding.address_size : encoding.offset_size));
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
      return value(cursor.pointer(encoding.offset_size));
    case DW_FORM_string:
      return block(cursor.bytes().c_string(cursor.position()).size() + 1);
    case DW_FORM_data16:
      return block(16);
    case DW_FORM_block1:
      return block(cursor.u8());
    case DW_FORM_block2:
      return block(cursor.u16());
    case DW_FORM_block4:
      return block(cursor.u32());
    case DW_FORM_block:
    case DW_FORM_exprloc:
      return block(read_uleb128(cursor));
    default:
      cursor.fail(format("form {:#x} is not known", form));
  }
}

}  // namespace aotscope::dwarf
