#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/input.h"

// A .NET single-file program is a native host with the application's files appended, and after them
// a manifest. The host's data holds a fixed 32-byte marker, and before it the manifest's offset.

namespace aotscope {

class Bundle {
 public:
  enum class FileType : uint8_t {
    unknown,
    assembly,
    native_binary,
    dependencies,
    runtime_config,
    symbols
  };

  struct Entry {
    std::string path;  // relative, and untrusted
    FileType type = FileType::unknown;
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t compressed_size = 0;  // 0 if it is stored as it is
  };

  // Nothing if the file is no bundle.
  static std::optional<Bundle> find_in(const Input& file);

  const Input& file() const { return file_; }
  const std::string& version() const { return version_; }
  const std::string& id() const { return id_; }
  const std::vector<Entry>& entries() const { return entries_; }

  // An entry's bytes, inflated if need be, under the path "bundle!entry".
  Input read(const Entry& entry) const;

 private:
  Bundle(Input file, uint64_t manifest_offset);

  Input file_;
  std::string version_;
  std::string id_;
  std::vector<Entry> entries_;
};

}  // namespace aotscope
