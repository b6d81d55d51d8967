#pragma once

#include <memory>

#include "base/input.h"
#include "dex/dex_file.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope::art {

// Null if the file is neither an OAT nor a vdex file.
std::shared_ptr<const Image> open(const Input& input, Environment environment);

// What an OAT image and a vdex image have in common.
class DexHolder {
 public:
  virtual ~DexHolder() = default;

  virtual uint32_t dex_count() const = 0;
  // Null if it is not to be found.
  virtual const dex::DexFile* dex_at(uint32_t index) const = 0;
  // Whether the bytecode of those that were found may hold ART's private instructions.
  virtual bool may_be_quickened() const = 0;
};

}  // namespace aotscope::art
