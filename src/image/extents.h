#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace aotscope {

class ElfFile;
class Image;
class MachOFile;
class PeFile;
struct Method;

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

// Whom some bytes are there for. A method or a definition implies its module.
struct ExtentOwner {
  static constexpr uint32_t none = UINT32_MAX;

  uint32_t module = none;      // for Image::module_name
  uint32_t method = none;      // into Image::methods()
  uint32_t definition = none;  // a token for Image::spell_definition
};

struct Extent {
  uint64_t offset = 0;  // in the file
  uint64_t size = 0;
  ExtentKind kind = ExtentKind::unexplained;
  bool open_ended = false;  // see FileExtents::add_start
  std::string_view part;    // the table or section; lasts as long as the image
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
  // For an image whose modules don't tell its assemblies apart. Empty where it is not known.
  std::function<std::string_view(const Method&)> assembly_of;

  // Both leave out bytes that lie in another file, or were inflated.
  void add(Bytes bytes, ExtentKind kind, std::string_view part, ExtentOwner owner = {});
  // For an entry that does not record its length. It ends where the next extent starts, if that is
  // another entry of its table.
  void add_start(Bytes from, ExtentKind kind, std::string_view part, ExtentOwner owner = {});
};

// What a container's own headers explain. Call these last, as they end with whole sections.
void add_container_extents(const PeFile& pe, FileExtents& out);
void add_container_extents(const ElfFile& elf, FileExtents& out);
void add_container_extents(const MachOFile& macho, FileExtents& out);

}  // namespace aotscope
