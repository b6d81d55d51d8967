#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/cursor.h"
#include "debuginfo/document.h"
#include "debuginfo/msf.h"
#include "debuginfo/source_link.h"

// In a Windows PDB, stream 1 has the id and names other streams, and stream 3 (DBI) lists the
// modules: object files in native code, classes in managed code. Each module has a stream of
// CodeView symbol records, followed by subsections with its lines and source files. Code is placed
// by section and offset; managed code is laid out in a pretended section, an IL byte to a byte.

namespace aotscope {

struct CodeView;
class PdbFile;

struct SectionOffset {
  uint16_t section = 0;
  uint32_t offset = 0;

  // As symbol records store one.
  static SectionOffset read(Bytes bytes, uint64_t at) { return {bytes.u16(at + 4), bytes.u32(at)}; }
  auto operator<=>(const SectionOffset&) const = default;
};

// A symbol or a type.
struct CodeViewRecord {
  static CodeViewRecord read(Cursor& cursor) {
    const Bytes record = cursor.take(cursor.u16());
    return {record.u16(0), record.from(2)};
  }

  uint16_t kind = 0;
  Bytes data;
};

// The record of a function, native or managed, and the records in its scope.
struct PdbProcedure {
  SectionOffset start;
  uint32_t size = 0;
  Bytes record;
  Bytes children;
};

class PdbModule {
 public:
  PdbModule(const PdbFile& pdb, Bytes symbols, Bytes subsections);

  // The procedure whose record is at a position in the module's symbols.
  PdbProcedure procedure_at(uint32_t position) const;
  // The native ones, by address.
  const std::vector<PdbProcedure>& procedures() const;

  // Replaces `out` with the visible lines that start in a range of code, by their offset in it.
  void lines(SectionOffset start, uint32_t size, std::vector<SourceRow>& out) const;
  // Records name a file by the position of its checksum.
  const SourceFile* file(uint32_t id) const;

  struct InlineeStart {
    uint32_t file = 0;
    uint32_t line = 0;
  };
  std::optional<InlineeStart> inlinee_start(uint32_t inlinee) const;

 private:
  struct Fragment {
    SectionOffset start;
    Bytes lines;
  };

  void read_inlinees(Bytes subsection);
  void append_lines(const Fragment& fragment, uint32_t start, uint32_t size,
                    std::vector<SourceRow>& out) const;

  const PdbFile& pdb_;
  Bytes symbols_;
  Bytes checksums_;
  std::vector<Fragment> fragments_;  // by start
  std::unordered_map<uint32_t, InlineeStart> inlinees_;
  FileSlots files_;
  Lazy<std::vector<PdbProcedure>> procedures_;
};

// Safe to query from many threads.
class PdbFile {
 public:
  // Says why a file is not the PDB that a CodeView record names, or nothing if it is.
  static std::optional<std::string> mismatch(Bytes file, const CodeView& wanted);

  PdbFile(Input file, std::string needed_by, Environment environment);

  const Msf& msf() const { return msf_; }
  size_t module_count() const { return modules_.size(); }
  const PdbModule& module(size_t index) const;
  // Public symbols, and references to the modules' procedures.
  Bytes global_symbols() const;
  // Which module each range of native code came from.
  Bytes contributions() const { return contributions_; }
  // One of the optional streams that the DBI stream lists last.
  Bytes optional_stream(unsigned index, const char* label) const;

  const SourceFile* document(uint32_t name_offset, Checksum checksum) const;

 private:
  struct ModuleEntry {
    Bytes header;
    Lazy<std::unique_ptr<PdbModule>> module;
  };

  void read_stream_names();
  void read_modules(Bytes list);
  Bytes named_stream(std::string_view name, const char* label) const;

  Input file_;
  Msf msf_;
  Bytes dbi_;
  Bytes contributions_;
  Bytes optional_streams_;
  std::unordered_map<std::string_view, uint32_t> stream_numbers_;
  std::vector<ModuleEntry> modules_;
  Documents documents_;
  Lazy<SourceLink> source_link_;
};

}  // namespace aotscope
