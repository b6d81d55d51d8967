#include "process/memory.h"

#include <algorithm>

#include "base/error.h"

namespace aotscope {

Bytes Memory::read_some(ProcessAddress address, uint64_t size, const char* label) const {
  Bytes bytes = piece_at(address, size);
  if (bytes.size() < size && !bytes.empty() && !piece_at(address + bytes.size(), 1).empty()) {
    bytes = join_pieces(address, size);
  }
  return {bytes.data(), std::min<uint64_t>(size, bytes.size()), label, address.value};
}

Bytes Memory::read(ProcessAddress address, uint64_t size, const char* label) const {
  const Bytes bytes = read_some(address, size, label);
  if (bytes.size() < size) {
    throw_unusable("the dump lacks the {} at {:#x}", label, address.value + bytes.size());
  }
  return bytes;
}

ProcessAddress Memory::next_held(ProcessAddress absent) const {
  constexpr uint64_t page_size = 4096;
  return ProcessAddress(align_up(absent.value + 1, page_size));
}

Bytes Memory::join_pieces(ProcessAddress address, uint64_t size) const {
  std::vector<uint8_t> copy;
  while (copy.size() < size) {
    const uint64_t rest = size - copy.size();
    const auto piece = piece_at(address + copy.size(), rest).clipped(0, rest).span();
    if (piece.empty()) break;
    copy.insert(copy.end(), piece.begin(), piece.end());
  }
  // A repeated read shares the first one's copy, unless a live process has changed the bytes.
  for (auto [each, end] = joined_.equal_range(address); each != end; ++each) {
    if (each->second == copy) return {each->second, "memory"};
  }
  return {joined_.emplace(address, std::move(copy))->second, "memory"};
}

StoredMemory::StoredMemory(std::vector<Range> ranges, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)) {
  std::ranges::sort(ranges, {}, &Range::start);
  for (Range range : ranges) {
    range.bytes = range.bytes.clipped(0, UINT64_MAX - range.start.value);
    if (!ranges_.empty()) {
      Range& last = ranges_.back();
      const ProcessAddress end = last.start + last.bytes.size();
      if (range.start < end) range = {end, range.bytes.clipped(end - range.start, UINT64_MAX)};
      if (range.start == end && range.bytes.data() == last.bytes.data() + last.bytes.size()) {
        last.bytes = {last.bytes.data(), last.bytes.size() + range.bytes.size(), "memory"};
        continue;
      }
    }
    if (!range.bytes.empty()) ranges_.push_back(range);
  }
}

Bytes StoredMemory::piece_at(ProcessAddress address, uint64_t /*wanted*/) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
  if (after == ranges_.begin()) return {};
  const Range& range = *std::prev(after);
  return range.bytes.clipped(address - range.start, UINT64_MAX);
}

ProcessAddress StoredMemory::next_held(ProcessAddress absent) const {
  const auto after = std::ranges::upper_bound(ranges_, absent, {}, &Range::start);
  return after != ranges_.end() ? after->start : ProcessAddress(UINT64_MAX);
}

}  // namespace aotscope
