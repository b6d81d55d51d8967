#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/guid.h"
#include "container/address_space.h"

// A PE file is a DOS stub that points to the COFF header, an optional header that ends in a table
// of data directories, and the section table. Everything else is found by RVA.
//
// LLVM's reader rejects a whole file for one bad directory or a cut-off section, and cannot read an
// image as the loader laid it out in a dump. This one reads headers only, so it does both.

namespace aotscope {

// A range of an image, as PE and ReadyToRun tables store one.
struct DataDirectory {
  uint32_t rva = 0;
  uint32_t size = 0;

  Rva address() const { return Rva(rva); }
};

// Names the PDB of one build.
struct CodeView {
  Guid guid;
  uint32_t age = 0;
  uint32_t stamp = 0;  // with the GUID, a portable PDB's id
  bool portable = false;
  std::string path;
};

class PeFile {
 public:
  enum class Layout { file, loaded };
  enum class Directory {
    exports = 0,
    imports = 1,
    resources = 2,
    exceptions = 3,
    certificates = 4,
    base_relocations = 5,
    debug = 6,
    cli_header = 14,
  };

  struct DebugEntry {
    enum Type : uint32_t { codeview = 2, embedded_pdb = 17, pdb_checksum = 19, perf_map = 21 };
    uint32_t type;
    uint32_t stamp;
    uint16_t minor_version;
    Bytes data;
  };

  struct Export {
    std::string_view name;
    Rva address;
  };

  struct BaseRelocation {
    Rva address;
    uint8_t type;
  };

  static bool has_signature(Bytes file);
  explicit PeFile(Bytes file, Layout layout = Layout::file);

  uint16_t machine() const { return machine_; }
  uint32_t timestamp() const { return timestamp_; }
  uint64_t image_base() const { return image_base_; }
  uint32_t image_size() const { return image_size_; }
  bool is_64_bit() const { return is_64_bit_; }
  // How many bytes of its sections a truncated file lacks.
  uint64_t missing_bytes() const { return missing_bytes_; }
  const AddressSpace& memory() const { return memory_; }

  DataDirectory directory(Directory which) const;
  Bytes directory_bytes(Directory which, const char* label) const;

  std::vector<DebugEntry> debug_entries() const;
  std::vector<CodeView> codeviews() const;
  std::vector<Export> exports() const;
  // If a block is damaged this throws, and `out` has the relocations before it.
  void read_base_relocations(std::vector<BaseRelocation>& out) const;

 private:
  void read_sections(Bytes file, Bytes table, Layout layout);

  AddressSpace memory_;
  Bytes directories_;
  uint64_t image_base_ = 0;
  uint64_t missing_bytes_ = 0;
  uint32_t image_size_ = 0;
  uint32_t timestamp_ = 0;
  uint16_t machine_ = 0;
  bool is_64_bit_ = false;
};

}  // namespace aotscope
