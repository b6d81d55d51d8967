#pragma once

#include <memory>

#include "container/macho.h"
#include "container/pe.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope::r2r {

// Null if the file is neither a .NET assembly nor a composite image.
std::shared_ptr<const Image> open_pe(const Input& input, Environment environment,
                                     PeFile::Layout layout = PeFile::Layout::file);
// Null if the file is not a composite image.
std::shared_ptr<const Image> open_macho(const Input& input, Environment environment);

}  // namespace aotscope::r2r
