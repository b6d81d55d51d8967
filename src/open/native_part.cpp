#include "open/native_part.h"

#include "native/open.h"

namespace aotscope {

bool has_native_part(const Image& image) {
  return image.identity().kind == "nativeaot" || image.identity().kind == "bundle";
}

bool is_in_managed_part(const Image& image, Rva address) {
  const std::span<const Method> methods = image.methods();
  return !methods.empty() && address >= methods.front().address &&
         address < methods.back().address + methods.back().size;
}

std::shared_ptr<const Image> open_native_part(const Image& image, Environment environment) {
  return native::open_image(Input::map(image.identity().path), environment);
}

}  // namespace aotscope
