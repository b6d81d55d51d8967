#include "art/method_header.h"

#include "art/bit_tables.h"
#include "base/error.h"

namespace aotscope::art {

uint32_t method_header_size(const Version& version) {
  constexpr uint8_t words[] = {7, 5, 6, 2, 2, 1};
  return words[static_cast<size_t>(version.code)] * 4U;
}

MethodHeader read_method_header(const OatFile& oat, Rva code) {
  const CodeFormat format = oat.version().code;
  const uint32_t size = method_header_size(oat.version());
  const uint64_t start = code - oat.code_start();
  if (start < size || start > oat.code().size()) {
    throw_damaged("the method at {:#x} lies outside the file's code", code.value);
  }
  Cursor cursor(oat.code().named("OAT method header"), start - size);
  const auto table = [&](const char* label) {
    // The top two bits are flags, in the versions that use them.
    const uint32_t distance = cursor.u32() & 0x3fffffff;
    return distance == 0 ? Bytes() : oat.data().named(label).from(code - oat.address() - distance);
  };

  MethodHeader header;
  if (format != CodeFormat::sized_tables) {
    header.code_size = oat.code().u32(start - 4) & INT32_MAX;
    if (header.code_size == 0) return header;
  }
  if (format == CodeFormat::byte_fields) header.pc_map = table("pc map");
  header.code_info = table("stack maps");
  if (format == CodeFormat::byte_fields) header.reference_map = table("reference map");
  if (format == CodeFormat::shared_masks) header.inlined_methods = table("inlined methods");
  if (format < CodeFormat::bit_tables) {
    header.frame_size = cursor.u32();
    header.core_spills = cursor.u32();
    header.float_spills = cursor.u32();
  } else if (!header.code_info.empty()) {
    read_bit_table_frame(format, header);
  }
  if (header.code_size > oat.code().size() - start) {
    throw_damaged("the method at {:#x} runs past the end of the file's code", code.value);
  }
  return header;
}

uint32_t saved_registers(const MethodHeader& header, const Cpu& cpu) {
  if (cpu.link_register) return header.core_spills;
  return header.core_spills & (cpu.arch == Arch::x86 ? 0xff : 0xffff);
}

}  // namespace aotscope::art
