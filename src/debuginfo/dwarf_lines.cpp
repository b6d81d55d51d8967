#include "debuginfo/dwarf_lines.h"

#include <algorithm>

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/leb128.h"

namespace aotscope::dwarf {
namespace {

using namespace llvm::dwarf;

constexpr uint32_t no_file = (1 << 20) - 1;  // marks the row that ends a sequence
constexpr uint32_t last_column = (1 << 12) - 1;

bool is_absolute(std::string_view path) {
  return path.starts_with('/') || path.starts_with('\\') || (path.size() > 1 && path[1] == ':');
}

std::string within(std::string_view folder, std::string path) {
  if (folder.empty() || is_absolute(path)) return path;
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

// From version 5, a table of folders or files starts with the meaning and form of each column.
template <typename PathEntry>
std::vector<PathEntry> read_paths(Cursor& cursor, Encoding encoding) {
  std::vector<std::pair<uint64_t, uint64_t>> columns(cursor.u8());
  for (auto& [meaning, form] : columns) {
    meaning = read_uleb128(cursor);
    form = read_uleb128(cursor);
  }
  std::vector<PathEntry> entries(
      cursor.checked_count(read_uleb128(cursor), 1 + columns.size() / 8));
  for (PathEntry& entry : entries) {
    for (const auto& [meaning, form] : columns) {
      const Value value = read_value(cursor, form, encoding);
      if (meaning == DW_LNCT_path) entry.name = value;
      if (meaning == DW_LNCT_directory_index) entry.folder = value.number;
      if (meaning == DW_LNCT_MD5 && value.form == DW_FORM_data16) entry.md5 = value;
    }
  }
  return entries;
}

}  // namespace

struct LineTable::Header {
  Encoding encoding;
  uint64_t instruction_size = 0;
  int8_t line_base = 0;
  uint8_t line_range = 0;
  uint8_t first_special = 0;
  Bytes operand_counts;
};

LineTable::LineTable(const Unit& unit, const Documents& documents)
    : unit_(unit), documents_(documents) {
  if (!unit.root().line_program) return;
  Cursor cursor(unit.sections().line.all(), unit.root().line_program.number);
  const Header header = read_header(cursor);
  files_ = FileSlots(std::min<size_t>(paths_.size(), no_file));
  run(cursor, header);
  // Where one sequence ends and the next starts, the row that ends must come first.
  const auto order = [](const Row& row) { return std::pair(row.address, row.file != no_file); };
  if (!std::ranges::is_sorted(rows_, {}, order)) std::ranges::stable_sort(rows_, {}, order);
}

LineTable::Header LineTable::read_header(Cursor& cursor) {
  Header header{.encoding = unit_.header().encoding};
  Encoding& encoding = header.encoding;
  const uint64_t end = read_unit_end(cursor, encoding);
  cursor = Cursor(cursor.bytes().clipped(0, end), cursor.position());
  unit_.sections().charge(cursor.remaining());
  encoding.version = cursor.u16();
  if (encoding.version >= 5) {
    encoding.address_size = cursor.u8();
    cursor.skip(1);  // the size of a segment selector
  }
  check_encoding(cursor, encoding);
  const uint64_t header_size = cursor.pointer(encoding.offset_size);
  const uint64_t program = cursor.position() + header_size;
  header.instruction_size = cursor.u8();
  cursor.skip(encoding.version >= 4 ? 2 : 1);  // operations in an instruction; default is_stmt
  header.line_base = cursor.read<int8_t>();
  header.line_range = cursor.u8();
  header.first_special = cursor.u8();
  if (header.line_range == 0 || header.first_special == 0) cursor.fail("has no special opcodes");
  header.operand_counts = cursor.take(header.first_special - 1);
  if (encoding.version >= 5) {
    folders_ = read_paths<PathEntry>(cursor, encoding);
    paths_ = read_paths<PathEntry>(cursor, encoding);
  } else {
    read_old_paths(cursor);
  }
  if (program < cursor.position()) cursor.fail("the header runs into the program");
  cursor.seek(program);
  return header;
}

// Before version 5, both tables count from 1, and folder 0 is the unit's own.
void LineTable::read_old_paths(Cursor& cursor) {
  const auto read_name = [&] { return read_value(cursor, DW_FORM_string, {}); };
  folders_.emplace_back();
  while (cursor.peek() != 0) folders_.push_back({read_name()});
  cursor.skip(1);
  paths_.emplace_back();
  while (cursor.peek() != 0) {
    paths_.push_back({read_name(), read_uleb128(cursor)});
    read_uleb128(cursor);  // time
    read_uleb128(cursor);  // size
  }
}

void LineTable::run(Cursor cursor, const Header& header) {
  struct {
    uint64_t address = 0;
    uint32_t file = 1;
    uint32_t line = 1;
    uint32_t column = 0;
    bool discarded = true;
  } now;
  const auto emit = [&](uint32_t file) {
    if (now.discarded) return;
    // A row that covers no byte must not outlive its sequence when the rows are sorted.
    if (!rows_.empty() && rows_.back().address == now.address) rows_.pop_back();
    rows_.push_back({now.address, now.line, file & no_file, now.column & last_column});
  };
  const auto read_up_to = [&](uint32_t most, uint32_t otherwise) {
    const uint64_t number = read_uleb128(cursor);
    return number <= most ? static_cast<uint32_t>(number) : otherwise;
  };

  rows_.reserve(cursor.remaining() / 2);
  while (!cursor.at_end()) {
    const uint8_t opcode = cursor.u8();
    if (opcode >= header.first_special) {
      const auto step = static_cast<uint8_t>(opcode - header.first_special);
      now.address += step / header.line_range * header.instruction_size;
      now.line += header.line_base + step % header.line_range;
      emit(now.file);
      continue;
    }
    switch (opcode) {
      case DW_LNS_extended_op: {
        const Bytes operation = cursor.take(read_uleb128(cursor));
        const uint8_t kind = operation.empty() ? 0 : operation.u8(0);
        if (kind == DW_LNE_set_address) {
          now.address = operation.pointer(1, operation.size() - 1);
          now.discarded = is_discarded(now.address, header.encoding);
        } else if (kind == DW_LNE_end_sequence) {
          emit(no_file);
          now = {};
        }
        break;
      }
      case DW_LNS_copy:
        emit(now.file);
        break;
      case DW_LNS_advance_pc:
        now.address += read_uleb128(cursor) * header.instruction_size;
        break;
      case DW_LNS_advance_line:
        now.line += static_cast<uint32_t>(read_sleb128(cursor));
        break;
      case DW_LNS_set_file:
        now.file = read_up_to(no_file, no_file);
        break;
      case DW_LNS_set_column:
        now.column = read_up_to(last_column, 0);
        break;
      case DW_LNS_const_add_pc:
        now.address += (255 - header.first_special) / header.line_range * header.instruction_size;
        break;
      case DW_LNS_fixed_advance_pc:
        now.address += cursor.u16();
        break;
      default:
        for (uint8_t left = header.operand_counts.u8(opcode - 1); left > 0; --left) {
          read_uleb128(cursor);
        }
    }
  }
}

std::span<const LineTable::Row> LineTable::rows_in(uint64_t start, uint64_t end) const {
  const auto first = std::ranges::lower_bound(rows_, start, {}, &Row::address);
  return {first, std::ranges::lower_bound(first, rows_.end(), end, {}, &Row::address)};
}

SourceSpan LineTable::span_of(uint64_t file, uint64_t line, uint64_t column) const {
  if (file >= paths_.size() || !paths_[file].name) return {};
  return {files_.get(file, [&] { return documents_.add(record_of(paths_[file])); }),
          static_cast<uint32_t>(line), static_cast<uint32_t>(column)};
}

DocumentRecord LineTable::record_of(const PathEntry& file) const {
  const Sections& sections = unit_.sections();
  DocumentRecord record{.path = std::string(unit_.string(file.name, sections.line))};
  const Value folder = file.folder < folders_.size() ? folders_[file.folder].name : Value{};
  record.path = within(unit_.string(folder, sections.line), std::move(record.path));
  // In version 5, folder 0 is already the unit's own.
  if (!is_absolute(record.path) && (file.folder != 0 || !folder)) {
    record.path = within(unit_.string(unit_.root().folder, sections.info), std::move(record.path));
  }
  if (file.md5) {
    record.checksum = {Checksum::Kind::md5, sections.line.all().slice(file.md5.number, 16)};
  }
  return record;
}

}  // namespace aotscope::dwarf
