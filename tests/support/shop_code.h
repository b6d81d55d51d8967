#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace aotscope::test {

// The line of tests/samples/r2r/Shop.cs that holds some text.
uint32_t shop_line(std::string_view text);

struct MappedMethod {
  uint64_t address = 0;
  uint64_t size = 0;
};

// Where the compiler's own map puts the first method whose entry holds `part`.
MappedMethod mapped_method(std::string_view part, std::string_view target = "net10-linux-x64");

// Every address from the first method of a target to the end of its last, one on each line.
std::string all_addresses(std::string_view target);

}  // namespace aotscope::test
