#pragma once

#include <string>

#include <fmt/core.h>

namespace aotscope {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with its implementation compiled once. For messages; hot loops write to a Text.
// It is an object, so that argument-dependent look-up never offers std::format or llvm::format.
inline constexpr struct Format {
  template <typename... Args>
  std::string operator()(fmt::format_string<Args...> pattern, Args&&... arguments) const {
    return format_packed(pattern, fmt::make_format_args(arguments...));
  }
} format;

}  // namespace aotscope
