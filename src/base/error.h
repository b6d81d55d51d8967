#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/format.h"

namespace aotscope {

// Why an input could not be read. A decoder throws it, and the loop over methods, cells or files
// catches it and tells Diagnostics, so damage stays local. The catcher adds the file's name.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    unusable,  // missing, foreign or unsupported input, or a wrong request
    damaged,   // a known format that breaks its own rules
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

  // The same error, as "context: message".
  Error within(std::string_view context) const {
    return {kind_, format("{}: {}", context, what())};
  }

 private:
  Kind kind_;
};

template <typename... Args>
[[noreturn, gnu::cold]] void throw_unusable(fmt::format_string<Args...> pattern, Args&&... values) {
  throw Error(Error::Kind::unusable, format(pattern, std::forward<Args>(values)...));
}

template <typename... Args>
[[noreturn, gnu::cold]] void throw_damaged(fmt::format_string<Args...> pattern, Args&&... values) {
  throw Error(Error::Kind::damaged, format(pattern, std::forward<Args>(values)...));
}

}  // namespace aotscope
