#include "tasks/size_shares.h"

#include <algorithm>
#include <queue>

#include "image/image.h"

namespace aotscope {
namespace {

// An entry of unknown length that ends its table gets no more than this, so that it hides nothing.
constexpr uint64_t last_entry_size = 64;

// Zeros, or x86's int3 and nop, or the trap or nop of arm and arm64.
bool is_filler(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (const std::string_view unit : {"\0\0\x3e\xd4"sv, "\x1f\x20\x03\xd5"sv, "\x01\xde"sv}) {
    while (bytes.starts_with(unit)) bytes.remove_prefix(unit.size());
  }
  return bytes.find_first_not_of("\0\xcc\x90"sv) == std::string_view::npos;
}

// How much of a gap is padding: all, if it is less filler than an alignment can need or filler that
// ends at a sector's edge, and otherwise any filler up to the first such edge.
uint64_t padding_in(Bytes file, uint64_t start, uint64_t end) {
  constexpr uint64_t widest_alignment = 64;
  constexpr uint64_t sector = 512;
  const std::string_view gap = file.slice(start, end - start).chars();
  if ((gap.size() < widest_alignment || end % sector == 0) && is_filler(gap)) return gap.size();
  const uint64_t to_edge = align_up(start, sector) - start;
  return to_edge < gap.size() && is_filler(gap.substr(0, to_edge)) ? to_edge : 0;
}

void add_code(const Image& image, FileExtents& out) {
  const std::span<const Method> methods = image.methods();
  for (uint32_t index = 0; index < methods.size(); ++index) {
    const Method& method = methods[index];
    out.add(image.bytes_from(method.address).clipped(0, method.size), ExtentKind::code, "code",
            {.method = index});
    if (method.cold_size == 0) continue;
    out.add(image.bytes_from(method.cold_address).clipped(0, method.cold_size), ExtentKind::code,
            "cold code", {.method = index});
  }
}

FileExtents extents_of(const Image& image, Diagnostics& diagnostics) {
  FileExtents listed;
  diagnostics.attempt(image.identity().path, [&] { image.list_extents(listed); });
  return listed;
}

}  // namespace

FileShares::FileShares(const Image& image, Diagnostics& diagnostics) {
  FileExtents outer = extents_of(image, diagnostics);
  file_ = outer.file;
  members_ = std::move(outer.members);
  // Members that claim more than the file holds overlap, and could multiply the work.
  uint64_t room = file_.size();
  for (const auto& member : members_) {
    FileExtents inner = extents_of(*member, diagnostics);
    if (inner.file.size() > room) break;
    const size_t count = extents_.size();
    const uint64_t size = inner.file.size();
    collect(*member, std::move(inner), diagnostics);
    if (extents_.size() > count) room -= size;
  }
  collect(image, std::move(outer), diagnostics);

  std::vector<Start> starts(extents_.size());
  for (uint32_t index = 0; index < starts.size(); ++index)
    starts[index] = {extents_[index].offset, index};
  std::ranges::stable_sort(starts, {}, &Start::offset);
  close_open_ends(starts);
  divide(starts);
}

// Appends the code, then the listed extents, and last one that takes whatever those leave.
void FileShares::collect(const Image& image, FileExtents listed, Diagnostics& diagnostics) {
  FileExtents own{.file = file_, .extents = std::move(extents_)};
  own.add(listed.file, ExtentKind::unexplained, "outside any section");
  if (own.extents.size() > shares_.size()) {
    const Extent whole = own.extents.back();
    own.extents.pop_back();
    if (holders_.empty()) own.extents.reserve(2 * listed.extents.size());
    diagnostics.attempt(image.identity().path, [&] { add_code(image, own); });
    for (Extent& extent : listed.extents) extent.offset += whole.offset;
    own.extents.insert(own.extents.end(), listed.extents.begin(), listed.extents.end());
    own.extents.push_back(whole);
    shares_.resize(own.extents.size(), {.holder = static_cast<uint32_t>(holders_.size())});
    holders_.push_back({&image, std::move(listed.namespaces), std::move(listed.assembly_of)});
  }
  extents_ = std::move(own.extents);
}

void FileShares::close_open_ends(const std::vector<Start>& starts) {
  size_t next = 0;
  for (const Start& start : starts) {
    Extent& extent = extents_[start.extent];
    if (!extent.open_ended) continue;
    while (next < starts.size() && starts[next].offset <= start.offset) ++next;
    uint64_t room = last_entry_size;
    if (next < starts.size()) {
      // A method's unwind data and its GC info alternate in one table.
      const Extent& following = extents_[starts[next].extent];
      const bool goes_on = following.part == extent.part || (extent.kind == ExtentKind::gc_info &&
                                                             following.kind == ExtentKind::unwind);
      room = std::min(following.offset - start.offset, goes_on ? UINT64_MAX : room);
    }
    extent.size = std::min(extent.size, room);
  }
}

void FileShares::divide(const std::vector<Start>& starts) {
  static constexpr Extent padding{.kind = ExtentKind::padding, .part = "padding"};
  std::vector<uint64_t> padding_of_holder(holders_.size());
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> covering;
  const auto end_of = [&](uint32_t index) { return extents_[index].offset + extents_[index].size; };
  size_t next = 0;
  for (uint64_t at = 0; at < file_.size();) {
    while (!covering.empty() && end_of(covering.top()) <= at) covering.pop();
    for (; next < starts.size() && starts[next].offset <= at; ++next)
      covering.push(starts[next].extent);
    // The last extent covers the file, so there always is one.
    const uint32_t first = covering.top();
    const uint64_t end =
        std::min(end_of(first), next < starts.size() ? starts[next].offset : UINT64_MAX);
    const ExtentKind kind = extents_[first].kind;
    const bool is_leftover = kind == ExtentKind::unexplained || kind == ExtentKind::native_code;
    const uint64_t filler = is_leftover ? padding_in(file_, at, end) : 0;
    padding_of_holder[shares_[first].holder] += filler;
    shares_[first].bytes += end - at - filler;
    at = end;
  }
  for (size_t index = 0; index < extents_.size(); ++index) shares_[index].extent = &extents_[index];
  for (uint32_t holder = 0; holder < holders_.size(); ++holder)
    shares_.push_back({&padding, padding_of_holder[holder], holder});
  std::erase_if(shares_, [](const Share& share) { return share.bytes == 0; });
}

}  // namespace aotscope
