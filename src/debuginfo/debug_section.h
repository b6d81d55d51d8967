#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/lazy.h"

namespace aotscope {

class ElfFile;
class MachOFile;

// A section of debug information, which is inflated on first use if it is compressed.
class DebugSection {
 public:
  // `name` is a literal such as ".debug_line". The section is empty if the file has none.
  DebugSection(const ElfFile& file, const char* name);
  DebugSection(const MachOFile& file, const char* name);

  uint64_t size() const { return size_; }
  Bytes all() const;
  // The section from its start to some kilobytes past `offset` at least, for reading one short
  // record. A NativeAOT program's managed unit comes first, so its lines need megabytes less.
  Bytes through(uint64_t offset) const;
  std::string_view string_at(uint64_t offset) const;

 private:
  enum class Encoding : uint8_t { plain, zlib, zstd, unknown };

  std::vector<uint8_t> inflate_all() const;
  std::vector<uint8_t> inflate_head() const;

  const char* name_;
  Bytes stored_;
  uint64_t size_ = 0;
  Encoding encoding_ = Encoding::plain;
  Lazy<std::vector<uint8_t>> all_;
  Lazy<std::vector<uint8_t>> head_;
};

// The ELF file of symbols that Android and Fedora keep, compressed, in a stripped file's
// .gnu_debugdata. Empty if there is none.
std::vector<uint8_t> mini_debug_info(const ElfFile& file);

}  // namespace aotscope
