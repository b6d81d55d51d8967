#pragma once

#include <memory>
#include <string>

#include "base/input.h"
#include "image/image.h"

namespace aotscope {

// What bare code does not say about itself.
struct RawCode {
  InstructionSet instruction_set = InstructionSet::x64;
  Rva base;
  std::string thread_offsets;  // an OAT version or the path of a table; may be empty
};

// A file of nothing but instructions, as an image with one method that is named after the file.
std::shared_ptr<const Image> open_raw_image(Input input, const RawCode& code);

}  // namespace aotscope
