#pragma once

#include "base/diagnostics.h"
#include "base/row.h"
#include "image/image.h"

namespace aotscope {

// What a file is and what it is for, in a few fields.
Row summarize_image(const Image& image, Diagnostics& diagnostics);

// The summary, then the image's own header fields and ids, and a summary of each member.
Row describe_image(const Image& image, Diagnostics& diagnostics);

}  // namespace aotscope
