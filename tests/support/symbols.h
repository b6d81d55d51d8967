#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "open/file_finder.h"

namespace aotscope::test {

// The resolver and the diagnostics that the command line would have, with the messages given.
struct Surroundings {
  explicit Surroundings(SearchOptions search = {})
      : diagnostics([this](auto, std::string_view message) { messages.emplace_back(message); }),
        finder(std::move(search), diagnostics) {}

  Environment environment() { return {finder, diagnostics}; }

  std::vector<std::string> messages;
  Diagnostics diagnostics;
  FileFinder finder;
};

// The number of the first line of `text` that holds `part`, or 0.
inline uint32_t line_with(std::string_view text, std::string_view part) {
  const size_t at = text.find(part);
  if (at == std::string_view::npos) return 0;
  uint32_t line = 1;
  for (const char character : text.substr(0, at)) line += character == '\n' ? 1 : 0;
  return line;
}

}  // namespace aotscope::test
