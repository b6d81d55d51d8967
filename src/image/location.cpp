#include "image/location.h"

#include <cstdlib>

namespace aotscope {

void spell_location(Location location, const Cpu& cpu, Text& out) {
  using enum Location::Base;
  if (location.base == in_register) {
    out << cpu.register_name(static_cast<unsigned>(location.value));
    return;
  }
  out << (location.base == sp   ? "sp"
          : location.base == fp ? "fp"
                                : "caller_sp")
      << (location.value < 0 ? '-' : '+')
      << Hex{static_cast<uint64_t>(std::abs(int64_t{location.value}))};
}

}  // namespace aotscope
