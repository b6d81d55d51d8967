#pragma once

#include <cstdint>
#include <optional>

#include "base/address.h"

namespace aotscope {

// One body of machine code. Everything else about it is asked of its Image.
//
// A code offset counts from `address`, through the funclets, and on into the cold part as if that
// followed directly.
struct Method {
  Rva address;  // of the first instruction, without a Thumb bit
  Rva cold_address;
  uint32_t size = 0;  // with funclets, without the cold part
  uint32_t cold_size = 0;
  uint32_t id = 0;                // the image's own handle for it
  uint32_t module = 0;            // an index for Image::module_name
  std::optional<uint32_t> token;  // a metadata token or a dex method index
  std::optional<uint32_t> frame_size;
  bool a32 = false;  // on arm, where all other code is Thumb-2

  uint32_t code_length() const { return size + cold_size; }

  Rva address_at(uint32_t offset) const {
    return offset < size || cold_size == 0 ? address + offset : cold_address + (offset - size);
  }

  std::optional<uint32_t> offset_of(Rva at) const {
    if (at.within(address, size)) return static_cast<uint32_t>(at - address);
    if (at.within(cold_address, cold_size)) return size + static_cast<uint32_t>(at - cold_address);
    return std::nullopt;
  }
};

}  // namespace aotscope
