#include "open/native_part.h"

#include "native/open.h"

namespace aotscope {

bool has_native_part(const Image& image) { return image.identity().kind == "nativeaot"; }

std::shared_ptr<const Image> open_native_part(const Image& image, Environment environment) {
  return native::open_image(Input::map(image.identity().path), environment);
}

}  // namespace aotscope
