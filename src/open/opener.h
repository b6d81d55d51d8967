#pragma once

#include <memory>
#include <string>

#include "base/input.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope {

// Whether a file with no managed code is an image too, as it is in a mixed trace.
enum class NativeFiles { refuse, accept };

// Throws an Error that names the file and says why it can't be read.
// "app!Library.dll" names one entry of the bundle "app".
std::shared_ptr<const Image> open_image(const std::string& path, Environment environment,
                                        NativeFiles native_files = NativeFiles::refuse);
std::shared_ptr<const Image> open_image(const Input& input, Environment environment,
                                        NativeFiles native_files = NativeFiles::refuse);

// For walking folders: null for a file that holds no managed code, rather than an error.
std::shared_ptr<const Image> open_if_managed(const std::string& path, Environment environment);

}  // namespace aotscope
