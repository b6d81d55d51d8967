#pragma once

#include <cstdint>
#include <string_view>

#include "base/address.h"

namespace aotscope {

struct FunctionSymbol {
  Rva address;             // without a Thumb bit
  uint32_t size = 0;       // 0 if the table records none
  uint8_t rank = 0;        // of several names for one address, the highest is the best
  bool is_export = false;  // from a table that leaves out the functions around it
  std::string_view name;   // as the linker knows it, without Mach-O's leading underscore
};

}  // namespace aotscope
