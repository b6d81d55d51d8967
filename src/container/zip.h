#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/input.h"

// A zip archive ends with a record that points to its central directory, which gives each entry's
// name, sizes and CRC-32 and points to a local header in front of the data.
//
// libzip and minizip copy every entry through a stream. Android stores its dex files uncompressed
// so that they can be mapped, and this reader hands such an entry out as a view of the archive.

namespace aotscope {

struct ZipEntry {
  std::string_view name;  // untrusted, and never to be used as a path
  uint32_t crc = 0;
  uint32_t stored_size = 0;
  uint32_t size = 0;
  uint32_t header_offset = 0;
  uint16_t method = 0;
};

// Throws if the file is no zip archive.
std::vector<ZipEntry> zip_entries(Bytes archive);

// The result keeps the archive's path.
Input read_zip_entry(const Input& archive, const ZipEntry& entry);

}  // namespace aotscope
