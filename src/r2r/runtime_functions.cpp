#include "r2r/runtime_functions.h"

#include "base/search.h"
#include "r2r/unwind_info.h"

namespace aotscope::r2r {

RuntimeFunctions::RuntimeFunctions(const ImageFile& file)
    : file_(file),
      gc_format_(file.gc_format()),
      rows_(file.section(SectionId::runtime_functions)),
      hot_cold_(file.section(SectionId::hot_cold_map)),
      row_size_(file.cpu().arch == Arch::x64 ? 12 : 8),  // only x64 stores the end
      size_(static_cast<uint32_t>(rows_.size() / row_size_)),
      hot_count_(pair_count() > 0 ? std::min(pair(0).cold, size_) : size_) {}

Bytes RuntimeFunctions::unwind_bytes(uint32_t function) const {
  return file_.memory().from(unwind_data(function), "unwind info");
}

uint32_t RuntimeFunctions::length(uint32_t function) const {
  if (gc_format_.arch == Arch::x64) {
    const uint32_t end = rows_.u32(row_at(function) + 4);
    if (end < start(function).value)
      rows_.fail(row_at(function), "a function ends before it starts");
    return static_cast<uint32_t>(Rva(end) - start(function));
  }
  const UnwindHeader header = read_unwind_header(unwind_bytes(function), gc_format_);
  return header.function_length ? *header.function_length
                                : clr::gc_code_length(gc_info(function), gc_format_);
}

Bytes RuntimeFunctions::gc_info(uint32_t function) const {
  const Bytes unwind = unwind_bytes(function);
  return unwind.from(read_unwind_header(unwind, gc_format_).gc_info_offset).named("GC info");
}

bool RuntimeFunctions::is_sorted() const {
  for (uint32_t i = 1; i < size_; ++i) {
    if (start(i) <= start(i - 1)) return false;
  }
  return true;
}

std::optional<uint32_t> RuntimeFunctions::last_from(Rva address) const {
  const uint32_t after = partition_index(size_, [&](uint32_t i) { return start(i) <= address; });
  return after == 0 ? std::nullopt : std::optional(after - 1);
}

RuntimeFunctions::Range RuntimeFunctions::cold_part_of(uint32_t hot) const {
  const uint32_t index =
      partition_index(pair_count(), [&](uint32_t i) { return pair(i).hot < hot; });
  if (index == pair_count() || pair(index).hot != hot) return {};
  const Range range{pair(index).cold, index + 1 < pair_count() ? pair(index + 1).cold : size_};
  if (range.first < hot_count_ || range.first >= range.end || range.end > size_) {
    hot_cold_.fail(uint64_t{index} * sizeof(HotColdPair), "a cold part is out of order");
  }
  return range;
}

uint32_t RuntimeFunctions::main_body_of_cold(uint32_t cold) const {
  return pair(partition_index(pair_count(), [&](uint32_t i) { return pair(i).cold <= cold; }) - 1)
      .hot;
}

}  // namespace aotscope::r2r
