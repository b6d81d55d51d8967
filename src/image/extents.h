#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace aotscope {

class Image;

enum class ExtentKind : uint8_t {
  code,
  native_code,  // a runtime or a library that was linked in
  gc_info,
  unwind,  // with exception clauses
  debug_info,
  metadata,
  bytecode,
  fixups,
  lookup_tables,
  data,
  resources,
  headers,
  packed_files,  // inside a bundle, and compressed or not managed
  padding,
  unexplained,
};

// Whom some bytes are there for. At most one of the last three is set.
struct ExtentOwner {
  static constexpr uint32_t none = UINT32_MAX;

  uint32_t module = none;      // for Image::module_name
  uint32_t method = none;      // into Image::methods()
  uint32_t definition = none;  // a token for Image::spell_definition
  std::string_view type;       // lasts as long as the image

  bool operator==(const ExtentOwner&) const = default;
};

struct Extent {
  uint64_t offset = 0;  // in the file
  uint64_t size = 0;
  ExtentKind kind = ExtentKind::unexplained;
  std::string_view part;  // the table or section; lasts as long as the image
  ExtentOwner owner;
};

// What an image can say about the bytes of its file, apart from its methods' code. Extents may
// overlap: a byte belongs to the first that covers it, so a table's entries go before the table.
struct FileExtents {
  Bytes file;
  std::vector<Extent> extents;
  // Images that lie in this file as they are, and account for their own bytes.
  std::vector<std::shared_ptr<const Image>> members;
  // A name does not show where its namespace ends and its outer types begin.
  std::vector<std::string> namespaces;

  // Leaves out bytes that lie in another file, or were inflated.
  void add(Bytes bytes, ExtentKind kind, std::string_view part, ExtentOwner owner = {}) {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(file.data());
    if (!bytes.empty() && file.has(offset, bytes.size()))
      extents.push_back({offset, bytes.size(), kind, part, owner});
  }
};

}  // namespace aotscope
