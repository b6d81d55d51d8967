#include "image/code_map.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace aotscope {
namespace {

struct Extent {
  Rva start;
  uint32_t size;
  uint32_t method;
};

std::vector<Extent> sorted_extents(std::span<const Method> methods) {
  std::vector<Extent> extents;
  extents.reserve(methods.size());
  for (uint32_t i = 0; i < methods.size(); ++i) {
    if (methods[i].size > 0) extents.push_back({methods[i].address, methods[i].size, i});
  }
  const auto hot_count = static_cast<ptrdiff_t>(extents.size());
  for (uint32_t i = 0; i < methods.size(); ++i) {
    if (methods[i].cold_size > 0)
      extents.push_back({methods[i].cold_address, methods[i].cold_size, i});
  }
  const auto cold = extents.begin() + hot_count;
  std::ranges::stable_sort(cold, extents.end(), {}, &Extent::start);
  std::ranges::inplace_merge(extents, cold, {}, &Extent::start);
  return extents;
}

}  // namespace

CodeMap::CodeMap(std::span<const Method> methods) {
  const std::vector<Extent> extents = sorted_extents(methods);
  if (extents.empty()) return;
  start_ = extents.front().start;
  for (size_t i = 0; i < extents.size(); ++i) {
    const Extent& extent = extents[i];
    if (i > 0 && extent.start == extents[i - 1].start) continue;
    const uint64_t offset = extent.start - start_;
    if (offset > Limits::code_span || offset + extent.size > Limits::code_span) {
      throw_damaged("methods are spread over more than {} bytes", Limits::code_span);
    }
    if (offset > span_) add_stretch(span_, no_method);
    add_stretch(offset, extent.method);
    span_ = offset + extent.size;
  }
  add_stretch(span_, no_method);
  pages_.push_back(static_cast<uint32_t>(owners_.size()));
  in_page_starts_.resize(owners_.size() + size_t{2} * lanes);  // the scan reads whole vectors
}

void CodeMap::add_stretch(uint64_t offset, uint32_t owner) {
  const uint32_t covering = owners_.empty() ? no_method : owners_.back();
  while (pages_.size() <= offset >> page_bits) {
    const bool starts_here = pages_.size() << page_bits == offset;
    pages_.push_back(static_cast<uint32_t>(owners_.size()));
    if (starts_here) break;
    in_page_starts_.push_back(0);
    owners_.push_back(covering);
  }
  in_page_starts_.push_back(static_cast<uint16_t>(offset % page_size));
  owners_.push_back(owner);
}

size_t CodeMap::memory_bytes() const {
  return std::span(pages_).size_bytes() + std::span(in_page_starts_).size_bytes() +
         std::span(owners_).size_bytes();
}

}  // namespace aotscope
