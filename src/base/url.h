#pragma once

#include <string>
#include <string_view>

namespace aotscope {

// A path as part of a URL: every byte but a slash or an unreserved character becomes %XX.
std::string url_encoded(std::string_view path);

}  // namespace aotscope
