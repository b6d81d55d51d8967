#pragma once

#include <memory>

#include "image/image.h"
#include "image/resolver.h"

namespace aotscope {

// Whether an image's file also holds native code, such as a runtime that was linked into it.
bool has_native_part(const Image& image);
// Whether an address is in or between such an image's methods. The linker's symbols are not to be
// used there: they would give the padding to a neighbour.
bool is_in_managed_part(const Image& image, Rva address);
// That file as a native image, which has the same addresses.
std::shared_ptr<const Image> open_native_part(const Image& image, Environment environment);

}  // namespace aotscope
