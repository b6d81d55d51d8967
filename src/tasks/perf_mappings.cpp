#include "tasks/perf_mappings.h"

#include <algorithm>
#include <climits>

#include "tasks/logged_frame.h"

namespace aotscope {

bool PerfMappings::read(std::string_view line) {
  constexpr size_t most_files = 1 << 14;
  constexpr size_t most_for_one_file = 4096;
  const std::optional<LoggedMapping> mapping = find_mapping(line);
  if (!mapping) {
    // The lines of a call chain have no id of their own.
    if (const auto id = by_file_.empty() ? std::nullopt : find_sampled_id(line)) sampled_id_ = id;
    return false;
  }
  if (mapping->path.size() > PATH_MAX) return true;
  if (by_file_.size() >= most_files) by_file_.clear();
  std::deque<Mapping>& ranges = by_file_[std::string(mapping->path)];
  ranges.push_front(
      {mapping->start, mapping->size, mapping->file_offset, mapping->process, mapping->thread});
  if (ranges.size() > most_for_one_file) ranges.pop_back();
  return true;
}

std::optional<uint64_t> PerfMappings::file_offset(std::string_view path, uint64_t address) const {
  const auto file = by_file_.find(path);
  if (file == by_file_.end()) return std::nullopt;
  const std::deque<Mapping>& ranges = file->second;
  const auto own = std::ranges::find_if(ranges, [&](const Mapping& range) {
    return range.process == sampled_id_ || range.thread == sampled_id_;
  });
  std::optional<uint64_t> agreed;
  for (const Mapping& range : ranges) {
    if (address - range.start >= range.size) continue;
    const uint64_t offset = address - range.start + range.file_offset;
    if (own != ranges.end()) {
      if (range.process == own->process) return offset;
    } else if (agreed.value_or(offset) != offset) {
      return std::nullopt;
    } else {
      agreed = offset;
    }
  }
  return agreed;
}

}  // namespace aotscope
