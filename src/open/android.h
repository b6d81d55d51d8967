#pragma once

#include <functional>
#include <string>

#include "base/diagnostics.h"
#include "base/input.h"
#include "image/image.h"

// What commands need of Android besides an Image.

namespace aotscope {

// The register in which compiled code keeps its thread object, and the names of what is in that.
struct ThreadNames {
  Register thread_register = no_register;
  std::function<Target(uint32_t offset)> field_at;
};

// `source` is an OAT version, or the path of a table of offsets. Throws if it is neither.
ThreadNames read_thread_names(const std::string& source, const Cpu& cpu);

// The dex files that an OAT or vdex image holds or was compiled from. Each path is a plain name
// such as "classes2.dex", which is made from the file's position and never from recorded text.
std::vector<Input> extract_dex_files(const Image& image, Diagnostics& diagnostics);

}  // namespace aotscope
