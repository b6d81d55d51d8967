#pragma once

#include <memory>

#include "container/pe.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope::native {

// Any linked ELF, PE or Mach-O file, or a debug file, as an Image of the kind "native". Its methods
// are its functions, and one that no symbol names has an empty name. Throws for an object file, a
// core or a CPU without a descriptor.
std::shared_ptr<const Image> open_image(const Input& input, Environment environment,
                                        PeFile::Layout layout = PeFile::Layout::file);

}  // namespace aotscope::native
