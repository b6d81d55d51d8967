#include "views/export/dwarf_writer.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Support/LEB128.h>

#include "base/error.h"
#include "base/escape.h"

namespace aotscope {
namespace {

using namespace llvm::dwarf;

constexpr uint16_t dwarf_version = 4;
constexpr size_t longest_leb128 = 10;

enum Abbreviation : uint8_t { unit_entry = 1, function_entry };

// clang-format off
constexpr uint8_t abbreviations[] = {
    unit_entry, DW_TAG_compile_unit, DW_CHILDREN_yes,
    DW_AT_producer, DW_FORM_string,
    DW_AT_language, DW_FORM_data1,
    DW_AT_name, DW_FORM_string,
    DW_AT_stmt_list, DW_FORM_sec_offset,
    DW_AT_low_pc, DW_FORM_addr,
    DW_AT_ranges, DW_FORM_sec_offset, 0, 0,
    function_entry, DW_TAG_subprogram, DW_CHILDREN_no,
    DW_AT_name, DW_FORM_string,
    DW_AT_external, DW_FORM_flag_present,
    DW_AT_decl_file, DW_FORM_udata,
    DW_AT_decl_line, DW_FORM_udata,
    DW_AT_low_pc, DW_FORM_addr,
    DW_AT_high_pc, DW_FORM_data4, 0, 0,
    0};
// clang-format on

void put_byte(unsigned value, Text& out) { out << static_cast<char>(value); }

void put_unsigned(uint64_t value, Text& out) {
  char* start = out.reserve(longest_leb128);
  out.commit(start + llvm::encodeULEB128(value, reinterpret_cast<uint8_t*>(start)));
}

void put_signed(int64_t value, Text& out) {
  char* start = out.reserve(longest_leb128);
  out.commit(start + llvm::encodeSLEB128(value, reinterpret_cast<uint8_t*>(start)));
}

void put_offset(size_t offset, Text& out) {
  if (offset > INT32_MAX) throw_unusable("there are too many lines for 32-bit DWARF");
  put(static_cast<uint32_t>(offset), out);
}

void put_with_length(const Text& contents, Text& out) {
  put_offset(contents.size(), out);
  out << contents.view();
}

void write_line_table(std::span<const SourceFile* const> files, const Text& program, Text& out) {
  // Instructions are 1 byte apart and each row is a statement. No special opcode is used, but the
  // header must define them; the standard opcodes' operand counts follow.
  constexpr int8_t parameters[] = {1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
  Text header;
  put(parameters, header);
  Text names;
  unsigned folders = 0;
  for (const SourceFile* file : files) {
    const std::string_view path = file->path;
    const size_t slash = path.rfind('/');
    const bool has_folder = slash != 0 && slash < path.size() - 1;
    if (has_folder) header << Printable{path.substr(0, slash)} << '\0';
    names << Printable{path.substr(has_folder ? slash + 1 : 0)} << '\0';
    put_unsigned(has_folder ? ++folders : 0, names);
    names << '\0' << '\0';  // no time or size
  }
  header << '\0' << names.view() << '\0';
  Text table;
  put(dwarf_version, table);
  put_with_length(header, table);
  table << program.view();
  put_with_length(table, out);
}

// A rule that DWARF could state only as an expression is written as unknown.
void write_rule(unsigned column, UnwindRule rule, const Cpu& cpu, Text& out) {
  using Kind = UnwindRule::Kind;
  const bool from_cfa = rule.base == UnwindRule::cfa;
  const bool is_copy =
      rule.kind == Kind::value && rule.base < cpu.dwarf_numbers.size() && rule.offset == 0;
  if (rule.kind == Kind::unchanged || (is_copy && cpu.dwarf_numbers[rule.base] == column)) {
    put_unsigned(column, out << char{DW_CFA_same_value});
  } else if (is_copy) {
    put_unsigned(column, out << char{DW_CFA_register});
    put_unsigned(cpu.dwarf_numbers[rule.base], out);
  } else if (from_cfa && (rule.kind == Kind::memory || rule.kind == Kind::value)) {
    put_byte(rule.kind == Kind::memory ? DW_CFA_offset_extended_sf : DW_CFA_val_offset_sf, out);
    put_unsigned(column, out);
    put_signed(rule.offset, out);
  } else {
    put_unsigned(column, out << char{DW_CFA_undefined});
  }
}

unsigned return_address_column(const Cpu& cpu) {
  constexpr unsigned rip = 16;
  constexpr unsigned eip = 8;
  if (cpu.link_register) return cpu.dwarf_numbers[*cpu.link_register];
  return cpu.arch == Arch::x64 ? rip : eip;
}

void write_changes(const FrameRules& before, const FrameRules& rules, const Cpu& cpu, Text& out) {
  const bool has_cfa =
      rules.cfa.kind == UnwindRule::Kind::value && rules.cfa.base < cpu.dwarf_numbers.size();
  if (has_cfa && rules.cfa != before.cfa) {
    put_unsigned(cpu.dwarf_numbers[rules.cfa.base], out << char{DW_CFA_def_cfa_sf});
    put_signed(rules.cfa.offset, out);
  }
  const UnwindRule unknown{UnwindRule::Kind::undefined};
  write_rule(return_address_column(cpu), has_cfa ? rules.return_address : unknown, cpu, out);
  for (Register number = 0; number < static_cast<Register>(cpu.dwarf_numbers.size()); ++number) {
    const UnwindRule rule = rules.registers[number];
    if (rule == before.registers[number] || number == cpu.link_register) continue;
    const bool is_cfa = number == cpu.stack_pointer && rule == UnwindRule{};
    write_rule(cpu.dwarf_numbers[number], is_cfa ? UnwindRule::value(UnwindRule::cfa) : rule, cpu,
               out);
  }
}

}  // namespace

void DwarfWriter::add_unwind_rules(const CodeRange& range, const UnwindTable& table) {
  if (frames_.empty()) {
    // The one common entry: version 1, no augmentation, and offsets that count bytes.
    Text common;
    put(UINT32_MAX, common);
    common << '\1' << '\0' << '\1' << '\1';
    put_byte(return_address_column(cpu_), common);
    put_frame_entry(common);
  }
  Text entry;
  put_offset(0, entry);
  put_address(range.address.value, entry);
  put_address(range.size, entry);
  const FrameRules nothing;
  const FrameRules* before = &nothing;
  uint32_t position = 0;
  for (const UnwindRow& row : table.rows) {
    const uint32_t offset = std::max(row.offset, range.offset) - range.offset;
    if (offset >= range.size || offset < position) break;
    if (offset > position) put(offset - position, entry << char{DW_CFA_advance_loc4});
    position = offset;
    write_changes(*std::exchange(before, &row.rules), row.rules, cpu_, entry);
  }
  put_frame_entry(entry);
}

void DwarfWriter::put_frame_entry(Text& entry) {
  while ((entry.size() + sizeof(uint32_t)) % address_size_ != 0) put_byte(DW_CFA_nop, entry);
  put_with_length(entry, frames_);
}

uint32_t DwarfWriter::Unit::number_of(const SourceFile* file) {
  const auto [entry, is_new] = file_numbers.try_emplace(file, files.size() + 1);
  if (is_new) files.push_back(file);
  return entry->second;
}

void DwarfWriter::add(const CodeRange& range, std::string_view name,
                      std::span<const LineRange> lines) {
  const SourceSpan& first = lines.front().span;
  const auto [index, is_new] = unit_of_file_.try_emplace(first.file, units_.size());
  Unit& unit = is_new ? units_.emplace_back() : units_[index->second];
  unit.ranges.emplace_back(range.address, range.size);
  Text& out = unit.functions;
  put_byte(function_entry, out);
  out << name << '\0';
  put_unsigned(unit.number_of(first.file), out);
  put_unsigned(first.line, out);
  put_address(range.address.value, out);
  put(range.size, out);
  add_lines(lines, unit);
}

// Code without a line ends a sequence. A row with line 0 would still claim a file.
void DwarfWriter::add_lines(std::span<const LineRange> lines, Unit& unit) const {
  Text& out = unit.program;
  struct State {
    uint32_t file = 1;
    int64_t line = 1;
  };
  std::optional<State> state;
  for (size_t at = 0; at < lines.size(); ++at) {
    const LineRange& line = lines[at];
    if (!state) {
      state.emplace();
      for (const unsigned byte : {0U, 1 + address_size_, 0U + DW_LNE_set_address})
        put_byte(byte, out);
      put_address(line.address.value, out);
    }
    const uint32_t file = unit.number_of(line.span.file);
    if (std::exchange(state->file, file) != file) put_unsigned(file, out << char{DW_LNS_set_file});
    put_signed(line.span.line - std::exchange(state->line, line.span.line),
               out << char{DW_LNS_advance_line});
    put_unsigned(line.span.column, out << char{DW_LNS_set_column});
    put_unsigned(line.size, out << char{DW_LNS_copy} << char{DW_LNS_advance_pc});
    if (at + 1 == lines.size() || lines[at + 1].address != line.address + line.size) {
      out << '\0' << '\1' << char{DW_LNE_end_sequence};
      state.reset();
    }
  }
}

std::vector<DwarfSection> DwarfWriter::finish() {
  std::vector<DwarfSection> sections;
  if (!frames_.empty()) sections.push_back({".debug_frame", std::move(frames_)});
  if (units_.empty()) return sections;
  Text abbreviation_table;
  Text info;
  Text lines;
  Text ranges;
  Text address_ranges;
  put(abbreviations, abbreviation_table);
  for (const Unit& unit : units_) {
    write_address_ranges(unit, info.size(), address_ranges);
    write_info(unit, lines.size(), ranges.size(), info);
    write_line_table(unit.files, unit.program, lines);
    for (const auto& [address, size] : unit.ranges) {
      put_address(address.value, ranges);
      put_address(address.value + size, ranges);
    }
    put_address(0, ranges);
    put_address(0, ranges);
  }
  sections.push_back({".debug_abbrev", std::move(abbreviation_table)});
  sections.push_back({".debug_info", std::move(info)});
  sections.push_back({".debug_line", std::move(lines)});
  sections.push_back({".debug_ranges", std::move(ranges)});
  sections.push_back({".debug_aranges", std::move(address_ranges)});
  return sections;
}

void DwarfWriter::put_address(uint64_t address, Text& out) const {
  if (address_size_ == sizeof address) return put(address, out);
  put(static_cast<uint32_t>(address), out);
}

void DwarfWriter::write_info(const Unit& unit, size_t lines_at, size_t ranges_at, Text& out) const {
  Text body;
  put(dwarf_version, body);
  put_offset(0, body);
  put_byte(address_size_, body);
  put_byte(unit_entry, body);
  // Debuggers take the names of C as they are, and would try to parse those of C++ or Java.
  body << "aotscope" << '\0' << char{DW_LANG_C99} << Printable{unit.files.front()->path} << '\0';
  put_offset(lines_at, body);
  put_address(0, body);
  put_offset(ranges_at, body);
  body << unit.functions.view() << '\0';
  put_with_length(body, out);
}

void DwarfWriter::write_address_ranges(const Unit& unit, size_t info_at, Text& out) const {
  constexpr uint16_t table_version = 2;
  Text body;
  put(table_version, body);
  put_offset(info_at, body);
  put_byte(address_size_, body);
  body << std::string_view("\0\0\0\0\0", 5);  // no segments, and padding up to 16 bytes
  for (const auto& [address, size] : unit.ranges) {
    put_address(address.value, body);
    put_address(size, body);
  }
  put_address(0, body);
  put_address(0, body);
  put_with_length(body, out);
}

}  // namespace aotscope
