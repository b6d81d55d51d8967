#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace aotscope::test {

// Two digits a byte; spaces are ignored.
inline std::vector<uint8_t> from_hex(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ' ');
  std::vector<uint8_t> bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    bytes.push_back(static_cast<uint8_t>(std::stoi(digits.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

}  // namespace aotscope::test
