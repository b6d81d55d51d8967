#pragma once

#include <cstdint>

#include "base/text.h"
#include "isa/cpu.h"

namespace aotscope {

// A register or a stack slot of one frame.
struct Location {
  // `fp` is the method's frame register, whichever that is.
  enum class Base : uint8_t { in_register, sp, fp, caller_sp };

  Base base = Base::in_register;
  int32_t value = 0;  // the register's number, or the slot's offset in bytes

  bool operator==(const Location&) const = default;
};

// "rbx", "sp+0x20", "fp-0x10" or "caller_sp+0x8".
void spell_location(Location location, const Cpu& cpu, Text& out);

}  // namespace aotscope
