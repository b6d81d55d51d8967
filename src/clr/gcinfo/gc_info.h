#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "isa/cpu.h"

namespace aotscope {
struct GcMap;
}

namespace aotscope::clr {

// GC info does not say which version it is; whoever holds it must know.
struct GcInfoFormat {
  Arch arch = Arch::x64;
  Os os = Os::linux_os;
  uint8_t version = 4;       // 1 to 5
  bool x86_funclets = true;  // ReadyToRun 14 and later
};

// `info` starts at the GC info and may run on past its end. The length includes funclets.
uint32_t gc_code_length(Bytes info, const GcInfoFormat& format);
void decode_gc_info(Bytes info, const GcInfoFormat& format, GcMap& out);

}  // namespace aotscope::clr
