#pragma once

#include <vector>

#include "image/image.h"

namespace aotscope {

// The image's own tables, and those that the model gives every image with code.
std::vector<Table> tables_of(const Image& image);

}  // namespace aotscope
