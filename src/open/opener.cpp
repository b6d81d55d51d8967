#include "open/opener.h"

namespace aotscope {

std::shared_ptr<const Image> open_image(const std::string& path, Environment environment) {
  return open_image(Input::map(path), environment);
}

std::shared_ptr<const Image> open_image(const Input& input, Environment) {
  throw_unusable("{}: not a known kind of file", input.path);
}

std::shared_ptr<const Image> open_if_managed(const std::string&, Environment) { return nullptr; }

}  // namespace aotscope
