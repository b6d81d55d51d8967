#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace aotscope {

// As Microsoft's formats store one: three little-endian numbers, then eight bytes.
struct Guid {
  std::array<uint8_t, 16> bytes{};

  bool operator==(const Guid&) const = default;

  // 32 lower-case digits, as in a symbol server's key.
  std::string digits() const;
  // 8-4-4-4-12.
  std::string text() const;
};

}  // namespace aotscope
