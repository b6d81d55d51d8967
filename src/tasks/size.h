#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics.h"
#include "image/image.h"

namespace aotscope {

// A way to group the bytes of a file.
enum class SizeLevel : uint8_t {
  kind,
  part,  // a table or a section
  assembly,
  name_space,
  type,     // with its instances and nested types summed
  generic,  // a method's definition, with its instances summed
  method,
};

// As the command line and JSON spell them, in the order of SizeLevel.
inline constexpr std::string_view size_level_names[] = {"kind", "part",    "assembly", "namespace",
                                                        "type", "generic", "method"};

struct SizeNode {
  // Untrusted. Bytes that have no owner at this level go by their kind, as in "[metadata]".
  std::string name;
  uint64_t bytes = 0;
  uint32_t bodies = 0;  // of machine code; one that methods share counts once
  // Set if `bodies` is 1. Both last as long as the measured image.
  const Image* image = nullptr;
  const Method* method = nullptr;
  // The largest first. If there are any, they add up to `bytes`. A row without an owner has none,
  // unless a later level tells its bytes apart.
  std::vector<SizeNode> children;
};

// The root is the file, and each level nests in the one before it.
SizeNode measure_size(const Image& image, std::span<const SizeLevel> levels,
                      Diagnostics& diagnostics, unsigned jobs = 1);

// Under each node, sums all but the `count` largest rows into one.
void keep_largest(SizeNode& node, size_t count);

uint64_t file_size_of(const Image& image);

}  // namespace aotscope
