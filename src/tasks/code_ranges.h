#pragma once

#include <span>
#include <vector>

#include "image/image.h"
#include "image/source_map.h"

namespace aotscope {

// A function as symbol files know one: a single stretch of code. A cold part is one of its own.
struct CodeRange {
  const Image* image = nullptr;
  const Method* method = nullptr;  // of methods that share a body, the first
  Rva address;
  uint32_t size = 0;
  uint32_t offset = 0;  // the code offset of `address`
  bool shared = false;

  Rva end() const { return address + size; }
  bool is_cold() const { return offset != 0; }
};

// By address. They never overlap, whatever the image's tables say. The functions of a native part
// are among them, if one is given.
std::vector<CodeRange> code_ranges(const Image& image, const Image* native_part = nullptr);

// Code that comes from one known place in the source.
struct LineRange {
  Rva address;
  uint32_t size = 0;
  SourceSpan span;
};

// Replaces `out` with the lines of a range, by address. Code without a line is left out.
void line_ranges(const CodeRange& range, std::vector<LineRange>& out);

}  // namespace aotscope
