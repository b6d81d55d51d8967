#include "tasks/code_ranges.h"

#include <algorithm>

#include "open/native_part.h"

namespace aotscope {

std::vector<CodeRange> code_ranges(const Image& image, const Image* native_part) {
  std::vector<CodeRange> all;
  for (const Method& method : image.methods()) {
    if (method.size > 0) all.push_back({&image, &method, method.address, method.size});
    if (method.cold_size > 0) {
      all.push_back({&image, &method, method.cold_address, method.cold_size, method.size});
    }
  }
  if (native_part != nullptr) {
    for (const Method& function : native_part->methods()) {
      if (function.size == 0 || is_in_managed_part(image, function.address)) continue;
      all.push_back({native_part, &function, function.address, function.size});
    }
  }
  std::ranges::stable_sort(all, {}, &CodeRange::address);
  std::vector<CodeRange> ranges;
  for (const CodeRange& range : all) {
    if (!ranges.empty() && ranges.back().address == range.address) {
      ranges.back().shared = true;
      continue;
    }
    if (!ranges.empty() && ranges.back().end() > range.address) {
      ranges.back().size = static_cast<uint32_t>(range.address - ranges.back().address);
    }
    ranges.push_back(range);
  }
  return ranges;
}

void line_ranges(const CodeRange& range, std::vector<LineRange>& out) {
  out.clear();
  const SourceMap* sources = range.image->source_map();
  if (sources == nullptr) return;
  thread_local std::vector<SourceRow> rows;
  sources->rows(*range.method, rows);
  const uint64_t range_end = uint64_t{range.offset} + range.size;
  uint64_t covered = range.offset;
  for (size_t at = 0; at < rows.size(); ++at) {
    const uint64_t start = std::max<uint64_t>(rows[at].offset, covered);
    const uint64_t end =
        at + 1 < rows.size() ? std::min<uint64_t>(rows[at + 1].offset, range_end) : range_end;
    const SourceSpan& span = rows[at].span;
    if (start >= end || span.file == nullptr || span.file->path.empty()) continue;
    out.push_back(
        {range.address + (start - range.offset), static_cast<uint32_t>(end - start), span});
    covered = end;
  }
}

}  // namespace aotscope
