#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/guid.h"
#include "base/lazy.h"
#include "image/resolver.h"
#include "image/source_map.h"

namespace aotscope {

struct Checksum {
  enum class Kind : uint8_t { none, md5, sha1, sha256 };

  // From the GUID by which a managed PDB names the algorithm.
  static Kind kind_of(const Guid& algorithm);
  bool matches(std::string_view contents) const;

  Kind kind = Kind::none;
  Bytes digest;
};

// What a symbol file records about one source file.
struct DocumentRecord {
  std::string path;
  Checksum checksum;
  Bytes embedded;  // a 32-bit size, then deflated text; or 0, then plain text
  std::string url;
};

// The source files of one symbol file, one for each path. Safe to use from many threads.
class Documents {
 public:
  // `needed_by` is the image that the symbols describe.
  Documents(std::string needed_by, Environment environment);
  ~Documents();

  const SourceFile* add(DocumentRecord record) const;

  // As UTF-8 without a byte order mark. `file` must be one that add() returned.
  static std::optional<std::string_view> text_of(const SourceFile& file);

 private:
  struct Document;
  std::optional<std::string> load(const Document& document) const;

  std::string needed_by_;
  Environment environment_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string_view, std::unique_ptr<Document>> by_path_;
};

// The entries of a file table, each turned into a SourceFile when a row first names it.
class FileSlots {
 public:
  explicit FileSlots(size_t count = 0) : slots_(count) {}

  // Null for an index outside the table.
  template <typename Make>
  const SourceFile* get(size_t index, Make&& make) const {
    if (index >= slots_.size()) return nullptr;
    const SourceFile* file = slots_[index].load(std::memory_order_acquire);
    if (file == nullptr) [[unlikely]] {
      file = make();
      slots_[index].store(file, std::memory_order_release);
    }
    return file;
  }

 private:
  mutable std::vector<std::atomic<const SourceFile*>> slots_;
};

// The longest path that any operating system allows.
inline constexpr size_t longest_path = 32767;

}  // namespace aotscope
