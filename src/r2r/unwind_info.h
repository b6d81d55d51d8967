#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/address.h"
#include "clr/gcinfo/gc_info.h"
#include "image/method_tables.h"

// On every operating system, a ReadyToRun image describes its frames with Windows unwind data. Each
// main body, funclet and cold part is a runtime function that points to its own. The address of a
// personality routine follows it, and for a main body then the GC info of the whole method.
//
// x86 has no unwind codes: the GC info's header describes the frame. From ReadyToRun 14, which gave
// x86 funclets, each function's length comes before it.

namespace aotscope {
class Image;
struct UnwindTable;
}  // namespace aotscope

namespace aotscope::r2r {

// What one read of a runtime function's unwind data tells. Offsets count from its start.
struct UnwindHeader {
  std::optional<uint32_t> function_length;  // x64 has it in the runtime function instead
  uint32_t gc_info_offset = 0;              // only a main body has GC info there
  bool chained = false;                     // a cold part that runs in another function's frame
};

UnwindHeader read_unwind_header(Bytes unwind, const clr::GcInfoFormat& format);

// One runtime function of a method.
struct FunctionPart {
  Rva code;  // without a Thumb bit
  Rva unwind;
  OffsetRange range;  // as code offsets
  CodePart::Kind kind = CodePart::Kind::main;
};

// `parts` are all of one method's runtime functions, by offset. Both replace the contents of `out`.
void read_layout(const Image& image, const clr::GcInfoFormat& format,
                 std::span<const FunctionPart> parts, MethodLayout& out);
void read_unwind_table(const Image& image, const clr::GcInfoFormat& format,
                       std::span<const FunctionPart> parts, UnwindTable& out);

}  // namespace aotscope::r2r
