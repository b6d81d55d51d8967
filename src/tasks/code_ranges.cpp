#include "tasks/code_ranges.h"

#include <algorithm>

namespace aotscope {

std::vector<CodeRange> code_ranges(const Image& image) {
  std::vector<CodeRange> all;
  for (const Method& method : image.methods()) {
    if (method.size > 0) all.push_back({&method, method.address, method.size});
    if (method.cold_size > 0) {
      all.push_back({&method, method.cold_address, method.cold_size, method.size});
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

void line_ranges(const Image& image, const CodeRange& range, std::vector<LineRange>& out) {
  out.clear();
  if (image.source_map() == nullptr) return;
  thread_local std::vector<SourceRow> rows;
  image.source_map()->rows(*range.method, rows);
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
