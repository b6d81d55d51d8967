#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/guid.h"
#include "base/input.h"

namespace aotscope {

// The id under which symbol stores and servers keep one build of a file.
struct BuildKey {
  enum class Kind : uint8_t { none, pe, pdb, elf, elf_debug, macho, macho_debug };

  static BuildKey of_pe(uint32_t timestamp, uint32_t image_size);
  static BuildKey of_windows_pdb(const Guid& guid, uint32_t age);
  static BuildKey of_portable_pdb(const Guid& guid);
  // From an ELF build id or a Mach-O UUID. Of kind `none` if `id` is empty.
  static BuildKey of_bytes(Kind kind, Bytes id);

  Kind kind = Kind::none;
  std::string digits;
  std::string checksum;  // "SHA256:" and hex, without which NuGet's server gives no PDB
};

// Says why a candidate is not the file asked for, or nothing if it is. May throw Error.
using Mismatch = std::function<std::optional<std::string>(const Input&)>;

// A file that another one refers to: a PDB, a debug file, a referenced assembly, a dump's module.
struct FileRequest {
  std::string needed_by;           // the asking file's path; its folder is searched first
  std::string purpose;             // completes "without it, ..."; if empty, there is no warning
  std::vector<std::string> names;  // file names to try in each folder
  std::string recorded_path;       // where the file was when the asking file was made
  Mismatch mismatch;
  BuildKey key;  // used only with `mismatch`, which must then check that id
  // If set, it is called in place of the warning, with why a file was refused or what servers said.
  std::function<void(std::string details)> on_miss;
};

// A source file that a symbol file names.
struct SourceRequest {
  std::string needed_by;
  std::string recorded_path;
  // Checks the checksum. Without it, only a path that the user mapped is read.
  Mismatch mismatch;
};

// Finds files for the layers that do no searching of their own. Safe to call from many threads.
class Resolver {
 public:
  virtual ~Resolver() = default;

  // Warns, once, if there is no such file.
  virtual std::optional<Input> find(const FileRequest& request) = 0;
  // Warns only of a file that has changed: most users have no sources.
  virtual std::optional<Input> find_source(const SourceRequest&) { return std::nullopt; }
};

// What every open image is given. Both outlive it.
struct Environment {
  Resolver& resolver;
  Diagnostics& diagnostics;
};

}  // namespace aotscope
