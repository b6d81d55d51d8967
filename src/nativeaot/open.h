#pragma once

#include <memory>

#include "base/input.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope::nativeaot {

// Null unless `input` is an ELF, PE or Mach-O file that NativeAOT made. Throws if it is one that
// cannot be read.
std::shared_ptr<const Image> open(const Input& input, Environment environment);

}  // namespace aotscope::nativeaot
