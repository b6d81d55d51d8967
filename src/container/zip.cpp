#include "container/zip.h"

#include <algorithm>

#include <libdeflate.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/inflate.h"

namespace aotscope {
namespace {

constexpr uint32_t local_signature = 0x04034b50;
constexpr uint32_t entry_signature = 0x02014b50;
constexpr size_t local_header_size = 30;
constexpr size_t entry_header_size = 46;
constexpr uint16_t stored = 0;
constexpr uint16_t deflated = 8;

// Only a comment may follow it.
Bytes end_record(Bytes archive) {
  constexpr size_t record_size = 22;
  const Bytes tail =
      archive.from(archive.size() - std::min<size_t>(archive.size(), record_size + UINT16_MAX));
  const size_t at = tail.size() < record_size
                        ? std::string_view::npos
                        : tail.chars().rfind("PK\5\6", tail.size() - record_size);
  if (at == std::string_view::npos) throw_unusable("it is not a zip archive");
  return tail.from(at);
}

}  // namespace

std::vector<ZipEntry> zip_entries(Bytes archive) {
  archive = archive.named("zip directory");
  const Bytes end = end_record(archive);
  if (end.u32(16) == UINT32_MAX) throw_unusable("it is a zip64 archive, which is not supported");
  Cursor directory(archive.slice(end.u32(16), end.u32(12)));
  std::vector<ZipEntry> entries(directory.checked_count(end.u16(10), entry_header_size));
  for (ZipEntry& entry : entries) {
    const Bytes header = directory.take(entry_header_size);
    if (header.u32(0) != entry_signature) header.fail(0, "an entry lacks its signature");
    entry = {.name = directory.take(header.u16(28)).chars(),
             .crc = header.u32(16),
             .stored_size = header.u32(20),
             .size = header.u32(24),
             .header_offset = header.u32(42),
             .method = header.u16(10)};
    directory.skip(size_t{header.u16(30)} + header.u16(32));
  }
  return entries;
}

Input read_zip_entry(const Input& archive, const ZipEntry& entry) {
  const Bytes local = archive.bytes.named("zip entry").from(entry.header_offset);
  if (local.u32(0) != local_signature) local.fail(0, "the entry lacks its signature");
  const Bytes data =
      local.slice(local_header_size + local.u16(26) + local.u16(28), entry.stored_size);
  if (entry.method == stored) return {archive.path, data, archive.owner};
  if (entry.method != deflated) local.fail(0, "the entry is neither stored nor deflated");
  std::vector<uint8_t> contents = inflate(Compression::deflate, data, entry.size);
  if (libdeflate_crc32(0, contents.data(), contents.size()) != entry.crc) {
    local.fail(0, "the entry does not have its checksum");
  }
  return Input::adopt(archive.path, std::move(contents));
}

}  // namespace aotscope
