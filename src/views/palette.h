#pragma once

#include <string_view>

namespace aotscope {

// The terminal escapes for each part of the output. All are empty when colour is off.
struct Palette {
  std::string_view heading;
  std::string_view dim;
  std::string_view label;
  std::string_view method;
  std::string_view type;
  std::string_view string;
  std::string_view source;
  std::string_view live;
  std::string_view fault;
  std::string_view reset;

  static constexpr Palette of(bool color) {
    if (!color) return {};
    return {.heading = "\x1b[1m",
            .dim = "\x1b[2m",
            .label = "\x1b[33m",
            .method = "\x1b[36m",
            .type = "\x1b[35m",
            .string = "\x1b[32m",
            .source = "\x1b[34m",
            .live = "\x1b[32m",
            .fault = "\x1b[1;31m",
            .reset = "\x1b[0m"};
  }
};

// How a command's results are printed.
struct ViewOptions {
  bool json = false;
  Palette palette;
  unsigned jobs = 1;
};

}  // namespace aotscope
