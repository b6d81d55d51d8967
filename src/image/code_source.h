#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/address.h"
#include "image/method.h"

namespace aotscope {

class Image;

// A body of machine code in a process.
struct Code {
  // Answers for `method`, and outlives the walk. A JIT's heaps are an Image too. Null for a stub.
  const Image* image = nullptr;
  ProcessAddress base;  // where the image's address 0 lies
  Method method;
  bool managed = false;
  // Names code that has no tables and sets up no frame, such as a runtime's dispatch stub.
  std::string_view stub;
};

// Turns an address of a process into the code that holds it.
class CodeSource {
 public:
  virtual ~CodeSource() = default;

  // Nothing if the address is in none of this source's code. Any number may be asked about, since
  // the walker tests its guesses with this. Throws Error if the code is there and cannot be read.
  virtual std::optional<Code> code_at(ProcessAddress address) const = 0;
};

}  // namespace aotscope
