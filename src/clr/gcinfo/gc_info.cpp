#include "clr/gcinfo/gc_info.h"

#include "clr/gcinfo/bit_header.h"
#include "clr/gcinfo/bit_liveness.h"
#include "clr/gcinfo/x86_header.h"
#include "clr/gcinfo/x86_liveness.h"
#include "image/gc_map.h"

namespace aotscope::clr {

uint32_t gc_code_length(Bytes info, const GcInfoFormat& format) {
  if (format.arch != Arch::x86) return read_bit_code_length(info, format);
  Cursor cursor(info);
  return read_x86_unsigned(cursor);
}

void decode_gc_info(Bytes info, const GcInfoFormat& format, GcMap& out) {
  out.clear();
  const Cpu& cpu = cpu_of(format.arch);
  out.header.scratch_registers =
      ~(format.os == Os::windows ? cpu.preserved_on_windows : cpu.preserved_on_unix);
  if (format.arch == Arch::x86) {
    decode_x86_gc_info(info, format, out);
  } else {
    decode_bit_liveness(read_bit_header(info, format, out), out);
  }
}

}  // namespace aotscope::clr
