#include "support/open.h"

#include <stdexcept>

#include "open/opener.h"

namespace aotscope::test {

OpenImage::OpenImage(const std::string& path, SearchOptions search)
    : diagnostics([this](auto, std::string_view message) { messages.emplace_back(message); }),
      finder_(std::move(search), diagnostics),
      image_(open_image(path, {finder_, diagnostics})) {}

Method OpenImage::method(std::string_view part) const {
  for (const Method& method : image_->methods()) {
    if (image_->name_of(method).find(part) != std::string::npos) return method;
  }
  throw std::runtime_error("no method is named " + std::string(part));
}

}  // namespace aotscope::test
