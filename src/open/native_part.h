#pragma once

#include <memory>

#include "image/image.h"
#include "image/resolver.h"

namespace aotscope {

// Whether an image's file also holds native code, such as a runtime that was linked into it.
bool has_native_part(const Image& image);
// That file as a native image, which has the same addresses.
std::shared_ptr<const Image> open_native_part(const Image& image, Environment environment);

}  // namespace aotscope
