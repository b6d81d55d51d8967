#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "debuginfo/document.h"
#include "debuginfo/dwarf_unit.h"

// A unit's line table is stored as a program for a small machine whose registers are an address, a
// file, a line and a column. Most opcodes step the address and the line at once and emit a row. A
// sequence of rows ends with one that only marks where its code stops. A header names the files.

namespace aotscope::dwarf {

class LineTable {
 public:
  struct Row {
    uint64_t address;
    uint32_t line;
    uint32_t file : 20;
    uint32_t column : 12;
  };

  LineTable(const Unit& unit, const Documents& documents);

  // The rows that start in a range, in order. Of several at one address, the last one holds.
  std::span<const Row> rows_in(uint64_t start, uint64_t end) const;
  SourceSpan span_of(const Row& row) const { return span_of(row.file, row.line, row.column); }
  SourceSpan span_of(uint64_t file, uint64_t line, uint64_t column) const;

 private:
  struct Header;
  struct PathEntry {
    Value name;
    uint64_t folder = 0;
    Value md5;
  };

  Header read_header(Cursor& cursor);
  void read_old_paths(Cursor& cursor);
  void run(Cursor cursor, const Header& header);
  DocumentRecord record_of(const PathEntry& file) const;

  const Unit& unit_;
  const Documents& documents_;
  std::vector<PathEntry> folders_;
  std::vector<PathEntry> paths_;
  FileSlots files_;
  std::vector<Row> rows_;  // by address
};

}  // namespace aotscope::dwarf
