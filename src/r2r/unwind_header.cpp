#include "base/error.h"
#include "r2r/unwind_info.h"

namespace aotscope::r2r {

UnwindHeader read_unwind_header(Bytes unwind, const clr::GcInfoFormat& format) {
  if (format.arch == Arch::x86) {
    if (!format.x86_funclets) return {};
    return {.function_length = unwind.u32(0), .gc_info_offset = 4};
  }
  if (format.arch == Arch::x64) {
    return {.gc_info_offset = static_cast<uint32_t>(align_up(4 + 2 * unwind.u8(2), 4) + 4),
            .chained = (unwind.u8(0) & 0x20) != 0};
  }
  const bool is_arm = format.arch == Arch::arm;
  const uint32_t word = unwind.u32(0);
  uint32_t epilogs = word >> (is_arm ? 23 : 22) & 31;
  uint32_t words = word >> (is_arm ? 28 : 27);
  if (epilogs == 0 && words == 0) {
    epilogs = unwind.u16(4);
    words = unwind.u8(6) + 1;
  }
  return {.function_length = (word & 0x3ffff) * (is_arm ? 2 : 4),
          .gc_info_offset = 8 + 4 * (words + ((word >> 21 & 1) != 0 ? 0 : epilogs))};
}

void read_layout(const Image&, const clr::GcInfoFormat&, std::span<const FunctionPart> parts,
                 MethodLayout& out) {
  out.parts.clear();
  out.epilogs.clear();
  for (const FunctionPart& part : parts) out.parts.push_back({part.range, part.kind});
}

void read_unwind_table(const Image&, const clr::GcInfoFormat&, std::span<const FunctionPart>,
                       UnwindTable&) {}

}  // namespace aotscope::r2r
