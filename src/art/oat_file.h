#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "art/version.h"
#include "base/address.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "container/elf.h"

// An OAT file is an ELF library whose symbol `oatdata` marks a header, from which all its offsets
// count. The header has a key-value store of compiler settings and leads to a record for each dex
// file that was compiled. A record leads to an entry for each of that file's classes, and a class
// has the code offsets of its compiled methods, in the order in which the dex file lists them. So
// nothing is sorted by address, and nothing here has a name: those are in the dex files.

namespace aotscope::art {

// What a .bss slot holds once the runtime has resolved it.
enum class BssKind : uint8_t { method, type, string, method_type };

struct BssMap {
  BssKind kind;
  uint32_t offset;
};

struct DexRecord {
  std::string_view location;  // on the device: "/system/app/A.apk", or with "!classes2.dex"
  std::string_view name;      // the last part of that
  uint32_t checksum = 0;
  uint32_t dex_offset = 0;  // in this file or the vdex; 0 if the dex is only at `location`
  Bytes class_offsets;
  uint32_t next_class = 0;  // the offset of the class after this record's last; 0 if there is none
  std::vector<BssMap> bss_maps;

  uint32_t class_count() const { return static_cast<uint32_t>(class_offsets.size() / 4); }
};

struct OatClass {
  int16_t status = 0;
  Bytes bitmap;  // which of its methods are compiled; empty if all or none are
  Bytes code_offsets;
  // The file does not say where `code_offsets` ends, so the last of them may be something else.
  bool open_ended = false;

  // Calls visit(position among the class's methods, code offset).
  template <typename Visit>
  void for_each_method(Visit visit) const {
    uint32_t position = 0;
    for (size_t at = 0; at < code_offsets.size(); at += 4, ++position) {
      while (!bitmap.empty() && (bitmap.u8(position / 8) >> position % 8 & 1) == 0) ++position;
      if (const uint32_t offset = code_offsets.u32(at)) visit(position, offset);
    }
  }
};

struct Trampoline {
  std::string_view name;
  uint32_t offset;
};

class OatFile {
 public:
  // Nothing if `elf` is no OAT file.
  static std::optional<Rva> find_header(const ElfFile& elf);
  // The three digits that every version has after its signature.
  static unsigned version_number(Bytes header);

  // `elf` must outlive this.
  OatFile(const ElfFile& elf, Rva header, const Version& version);

  const ElfFile& elf() const { return *elf_; }
  const Version& version() const { return *version_; }
  const Cpu& cpu() const { return *cpu_; }
  Rva address() const { return address_; }
  // The header and the tables.
  const Bytes& data() const { return data_; }
  Rva code_start() const { return address_ + code_offset_; }
  const Bytes& code() const { return code_; }
  // Without the Thumb bit.
  Rva code_address(uint32_t offset) const {
    return address_ + (cpu_->arch == Arch::arm ? offset & ~1U : offset);
  }

  uint32_t checksum() const { return data_.u32(8); }
  uint32_t cpu_features() const { return data_.u32(16); }
  const std::vector<Trampoline>& trampolines() const { return trampolines_; }
  std::vector<std::pair<std::string_view, std::string_view>> settings() const;
  // Empty if there is none.
  std::string_view setting(std::string_view key) const;

  const std::vector<DexRecord>& records() const { return records_; }
  OatClass class_at(const DexRecord& record, uint32_t index) const;

 private:
  DexRecord read_record(Cursor& cursor) const;
  void measure_class_tables();

  const ElfFile* elf_;
  const Version* version_;
  const Cpu* cpu_;
  Rva address_;
  Bytes data_;
  Bytes code_;
  Bytes settings_;
  uint32_t code_offset_ = 0;
  std::vector<Trampoline> trampolines_;
  std::vector<DexRecord> records_;
};

}  // namespace aotscope::art
