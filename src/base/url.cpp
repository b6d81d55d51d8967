#include "base/url.h"

#include "base/format.h"

namespace aotscope {

std::string url_encoded(std::string_view path) {
  constexpr std::string_view kept =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  std::string out;
  for (const char character : path) {
    if (kept.find(character) != std::string_view::npos) {
      out += character;
    } else {
      out += format("%{:02X}", static_cast<unsigned char>(character));
    }
  }
  return out;
}

}  // namespace aotscope
