#include "container/bundle.h"

#include <cstring>

#include "base/cursor.h"
#include "base/error.h"
#include "base/inflate.h"

namespace aotscope {
namespace {

// The SHA-256 of the line ".net core bundle".
constexpr uint8_t marker[] = {0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
                              0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
                              0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

// The host reads no length of more than two bytes.
std::string read_string(Cursor& cursor) {
  uint32_t size = cursor.u8();
  if (size >= 0x80) size = (size & 0x7f) | uint32_t{cursor.u8()} << 7;
  return std::string(cursor.take(size).chars());
}

}  // namespace

std::optional<Bundle> Bundle::find_in(const Input& file) {
  // Every host has the marker within its first few dozen megabytes.
  constexpr uint64_t largest_host = 64 << 20;
  const Bytes host = file.bytes.clipped(sizeof(uint64_t), largest_host);
  if (host.empty()) return std::nullopt;
  const auto* found =
      static_cast<const uint8_t*>(::memmem(host.data(), host.size(), marker, sizeof marker));
  if (found == nullptr) return std::nullopt;
  // An ordinary host has the marker too, with an offset of zero. A program that only looks for the
  // marker, as this one does, has other data before it.
  const uint64_t offset = file.bytes.u64(found - host.data());
  constexpr uint64_t largest_bundle = uint64_t{1} << 36;
  if (offset <= static_cast<uint64_t>(found - host.data()) || offset > largest_bundle)
    return std::nullopt;
  if (offset >= file.bytes.size()) {
    throw_damaged("the bundle is truncated: its manifest is at {:#x}, past the end", offset);
  }
  return Bundle(file, offset);
}

Bundle::Bundle(Input file, uint64_t manifest_offset) : file_(std::move(file)) {
  enum : uint32_t { first_with_locations = 2, first_with_compression = 6, newest = 6 };
  constexpr uint64_t locations_and_flags = 40;
  constexpr uint64_t smallest_entry = 18;

  Cursor cursor(file_.bytes.named("bundle manifest"), manifest_offset);
  const uint32_t major = cursor.u32();
  version_ = format("{}.{}", major, cursor.u32());
  if (major == 0 || major > newest)
    throw_unusable("is a bundle of an unknown version, {}", version_);
  entries_.resize(cursor.checked_count(cursor.u32(), smallest_entry));
  id_ = read_string(cursor);
  if (major >= first_with_locations) cursor.skip(locations_and_flags);
  uint64_t stored_bytes = 0;
  for (Entry& entry : entries_) {
    entry.offset = cursor.u64();
    entry.size = cursor.u64();
    if (major >= first_with_compression) entry.compressed_size = cursor.u64();
    entry.type = static_cast<FileType>(cursor.u8());
    entry.path = read_string(cursor);
    // Entries that share bytes could make a small file hold any amount of code.
    const uint64_t stored = entry.compressed_size != 0 ? entry.compressed_size : entry.size;
    if (file_.bytes.has(entry.offset, stored)) stored_bytes += stored;
    if (stored_bytes > 2 * file_.bytes.size()) cursor.fail("the entries overlap");
  }
}

Input Bundle::read(const Entry& entry) const {
  std::string path = format("{}!{}", file_.path, entry.path);
  const Bytes bytes = file_.bytes.named("bundle entry");
  if (entry.compressed_size == 0) {
    const Bytes stored = bytes.slice(entry.offset, entry.size);
    return {std::move(path), Bytes(stored.span(), "file"), file_.owner};
  }
  const Bytes stream = bytes.slice(entry.offset, entry.compressed_size);
  return Input::adopt(std::move(path), inflate(Compression::deflate, stream, entry.size));
}

}  // namespace aotscope
