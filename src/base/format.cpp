// Debian ships fmt only as a shared library, and loading one costs more than a whole query.
#define FMT_HEADER_ONLY

#include "base/format.h"

#include <fmt/format.h>

namespace aotscope {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace aotscope
