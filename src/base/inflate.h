#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace aotscope {

enum class Compression { deflate, zlib };

// Expands a stream whose size is recorded beside it. Throws if that size is wrong or implausible.
std::vector<uint8_t> inflate(Compression compression, Bytes stream, uint64_t size);

}  // namespace aotscope
