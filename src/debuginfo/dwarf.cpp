// An address leads to its unit through .debug_aranges, or through the root entries where a compiler
// writes no such index. The unit's line table names the innermost source of each instruction, and
// its entries for inlined calls say, level by level, where that was called from.
//
// LLVM's reader inflates every section when it opens a file, which alone takes longer than a query
// may, and it trusts its input. This one decodes a unit when an address first falls in it.

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/limits.h"
#include "container/elf.h"
#include "container/macho.h"
#include "debuginfo/demangle.h"
#include "debuginfo/dwarf_lines.h"
#include "debuginfo/native_lines.h"

namespace aotscope {
namespace {

using dwarf::Entry;
using dwarf::LineTable;
using dwarf::Unit;

// Values made on first use from any thread, by their position in a section.
template <typename T>
class ByPosition {
 public:
  template <typename Make>
  const T& get(uint64_t position, Make&& make) const {
    std::unique_lock lock(mutex_);
    const Lazy<T>& slot = slots_[position];
    lock.unlock();
    return slot.get(make);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unordered_map<uint64_t, Lazy<T>> slots_;
};

struct InlinedCall {
  static constexpr uint32_t none = UINT32_MAX;

  uint64_t callee = 0;  // the position of the entry that names it
  uint32_t parent = none;
  uint32_t outermost = 0;
  uint32_t depth = 0;
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t column = 0;
};

struct Scopes {
  std::vector<InlinedCall> calls;
  RangeIndex call_at;
  RangeIndex function_at;  // the position of its entry
};

Scopes read_scopes(const Unit& unit) {
  Scopes scopes;
  std::vector<RangeIndex::Range> ranges;
  std::vector<RangeIndex::Range> functions;
  std::vector<uint32_t> enclosing = {InlinedCall::none};
  Cursor cursor = unit.entries();
  unit.sections().charge(cursor.remaining());
  while (!cursor.at_end() && !enclosing.empty()) {
    const uint64_t position = cursor.position();
    const auto* abbreviation = unit.read_abbreviation(cursor);
    if (abbreviation == nullptr) {
      enclosing.pop_back();
      continue;
    }
    uint32_t current = enclosing.back();
    if (abbreviation->tag == llvm::dwarf::DW_TAG_inlined_subroutine) {
      const Entry entry = unit.read_attributes(cursor, *abbreviation);
      const auto index = static_cast<uint32_t>(scopes.calls.size());
      const bool is_nested = current != InlinedCall::none;
      scopes.calls.push_back({.callee = unit.reference(entry.origin).value_or(position),
                              .parent = current,
                              .outermost = is_nested ? scopes.calls[current].outermost : index,
                              .depth = is_nested ? scopes.calls[current].depth + 1 : 0,
                              .file = static_cast<uint32_t>(entry.call_file.number),
                              .line = static_cast<uint32_t>(entry.call_line.number),
                              .column = static_cast<uint32_t>(entry.call_column.number)});
      if (scopes.calls.back().depth > deepest_inlining) cursor.fail("inlining is too deep");
      unit.append_ranges(entry, index, ranges);
      current = index;
    } else if (abbreviation->tag == llvm::dwarf::DW_TAG_subprogram) {
      unit.append_ranges(unit.read_attributes(cursor, *abbreviation), position, functions);
      current = InlinedCall::none;
    } else {
      unit.skip_attributes(cursor, *abbreviation);
    }
    if (abbreviation->has_children) enclosing.push_back(current);
  }
  scopes.call_at = RangeIndex(std::move(ranges));
  scopes.function_at = RangeIndex(std::move(functions));
  return scopes;
}

class Dwarf final : public NativeLines {
 public:
  template <typename Container>
  Dwarf(const Container& file, uint64_t base, const std::string& needed_by, Environment environment)
      : sections_(file),
        base_(base),
        needed_by_(needed_by),
        diagnostics_(environment.diagnostics),
        documents_(needed_by, environment) {}

  void rows(const Method& function, bool has_inlining, std::vector<SourceRow>& out) const override;
  void inlined_at(const Method& function, uint32_t offset,
                  std::vector<InlinedSource>& out) const override;
  std::vector<FunctionSymbol> functions(Rva start, Rva end) const override;

 private:
  struct Name {
    std::string_view linkage;
    std::string spelled;
  };

  struct Aranges {
    RangeIndex units;
    std::vector<uint64_t> listed;  // the positions of the units that it covers, sorted
  };

  const Unit& unit_at(uint64_t position) const;
  const Unit* unit_for(uint64_t address) const;
  const std::vector<uint64_t>& unit_positions() const;
  const Aranges& aranges() const {
    return aranges_.get([&] { return read_aranges(); });
  }
  const RangeIndex& other_units() const {
    return other_units_.get([&] { return read_roots(); });
  }
  Aranges read_aranges() const;
  RangeIndex read_roots() const;
  const LineTable& lines_of(const Unit& unit) const;
  const Scopes& scopes_of(const Unit& unit) const;
  std::string_view symbol_of(uint64_t entry_position) const;

  dwarf::Sections sections_;
  uint64_t base_;
  std::string needed_by_;
  Diagnostics& diagnostics_;
  Documents documents_;
  Lazy<Aranges> aranges_;
  Lazy<RangeIndex> other_units_;
  Lazy<std::vector<uint64_t>> unit_positions_;
  ByPosition<dwarf::Abbreviations> abbreviations_;
  ByPosition<Unit> units_;
  ByPosition<LineTable> lines_;
  ByPosition<Scopes> scopes_;
  ByPosition<Name> names_;
};

const Unit& Dwarf::unit_at(uint64_t position) const {
  return units_.get(position, [&] {
    const auto header = dwarf::UnitHeader::read(sections_, position);
    return Unit(sections_, header, abbreviations_.get(header.abbreviations, [&] {
      return dwarf::Abbreviations(sections_, header.abbreviations);
    }));
  });
}

const Unit* Dwarf::unit_for(uint64_t address) const {
  std::optional<uint64_t> position = aranges().units.find(address);
  if (!position) position = other_units().find(address);
  return position ? &unit_at(*position) : nullptr;
}

const std::vector<uint64_t>& Dwarf::unit_positions() const {
  return unit_positions_.get([&] {
    std::vector<uint64_t> positions;
    dwarf::Encoding encoding;
    for (Cursor cursor(sections_.info.all()); cursor.remaining() >= 12;) {
      const uint64_t start = cursor.position();
      const uint64_t end = read_unit_end(cursor, encoding);
      if (end > cursor.position()) positions.push_back(start);
      cursor.seek(end);
    }
    return positions;
  });
}

Dwarf::Aranges Dwarf::read_aranges() const {
  std::vector<uint64_t> listed;
  std::vector<RangeIndex::Range> ranges;
  diagnostics_.attempt(needed_by_, [&] {
    for (Cursor cursor(sections_.aranges.all()); !cursor.at_end();) {
      dwarf::Encoding encoding;
      const uint64_t start = cursor.position();
      const uint64_t end = read_unit_end(cursor, encoding);
      Cursor set(cursor.bytes().slice(start, end - start), cursor.position() - start);
      cursor.seek(end);
      encoding.version = set.u16();
      const uint64_t unit = set.pointer(encoding.offset_size);
      encoding.address_size = set.u8();
      check_encoding(set, encoding);
      const uint64_t pair_size = uint64_t{2} * encoding.address_size;
      set.skip(1);  // the size of a segment selector
      for (set.align(pair_size); set.remaining() >= pair_size;) {
        const uint64_t address = set.pointer(encoding.address_size);
        const uint64_t size = set.pointer(encoding.address_size);
        if (!is_discarded(address, encoding)) ranges.push_back({address, address + size, unit});
      }
      listed.push_back(unit);
    }
  });
  std::ranges::sort(listed);
  return {RangeIndex(std::move(ranges)), std::move(listed)};
}

RangeIndex Dwarf::read_roots() const {
  std::vector<RangeIndex::Range> ranges;
  for (const uint64_t position : unit_positions()) {
    if (std::ranges::binary_search(aranges().listed, position)) continue;
    diagnostics_.attempt(needed_by_, [&] {
      const Unit& unit = unit_at(position);
      unit.append_ranges(unit.root(), position, ranges);
    });
  }
  return RangeIndex(std::move(ranges));
}

const LineTable& Dwarf::lines_of(const Unit& unit) const {
  return lines_.get(unit.header().offset, [&] { return LineTable(unit, documents_); });
}

const Scopes& Dwarf::scopes_of(const Unit& unit) const {
  return scopes_.get(unit.header().offset, [&] { return read_scopes(unit); });
}

// A function's names are spread over a chain of entries: an instance, its origin, its declaration.
std::string_view Dwarf::symbol_of(uint64_t entry_position) const {
  constexpr int longest_chain = 8;
  const std::vector<uint64_t>& starts = unit_positions();
  std::string_view name;
  std::optional<uint64_t> position = entry_position;
  for (int step = 0; position && step < longest_chain; ++step) {
    const auto next_unit = std::ranges::upper_bound(starts, *position);
    if (next_unit == starts.begin()) break;
    const Unit& unit = unit_at(*std::prev(next_unit));
    Cursor cursor = unit.entries();
    cursor.seek(*position);
    const auto* abbreviation = unit.read_abbreviation(cursor);
    if (abbreviation == nullptr) break;
    const Entry entry = unit.read_attributes(cursor, *abbreviation);
    if (entry.linkage_name) return unit.string(entry.linkage_name, sections_.info);
    if (name.empty()) name = unit.string(entry.name, sections_.info);
    position = unit.reference(entry.origin);
  }
  return name;
}

void Dwarf::rows(const Method& function, bool has_inlining, std::vector<SourceRow>& out) const {
  out.clear();
  const uint64_t start = base_ + function.address.value;
  const uint64_t end = start + function.size;
  const Unit* unit = unit_for(start);
  if (unit == nullptr) return;
  const LineTable& lines = lines_of(*unit);
  const auto add = [&](uint64_t address, const SourceSpan& span) {
    const auto offset = static_cast<uint32_t>(address - start);
    if (!out.empty() && out.back().offset == offset) out.pop_back();
    if (span != (out.empty() ? SourceSpan{} : out.back().span)) out.push_back({offset, span});
  };

  const std::span<const LineTable::Row> own = lines.rows_in(start, end);
  auto row = own.begin();
  if (has_inlining) {
    const Scopes& scopes = scopes_of(*unit);
    for (const RangeIndex::Range& inlined : scopes.call_at.overlapping(start, end)) {
      for (; row != own.end() && row->address < inlined.start; ++row) {
        add(row->address, lines.span_of(*row));
      }
      const InlinedCall& call = scopes.calls[scopes.calls[inlined.value].outermost];
      add(std::max(start, inlined.start), lines.span_of(call.file, call.line, call.column));
      while (row != own.end() && row->address <= inlined.end) ++row;
      if (inlined.end >= end) return;
      add(inlined.end, row == own.begin() ? SourceSpan{} : lines.span_of(*std::prev(row)));
    }
  }
  for (; row != own.end(); ++row) add(row->address, lines.span_of(*row));
}

void Dwarf::inlined_at(const Method& function, uint32_t offset,
                       std::vector<InlinedSource>& out) const {
  const uint64_t start = base_ + function.address.value;
  const Unit* unit = unit_for(start);
  if (unit == nullptr) return;
  const Scopes& scopes = scopes_of(*unit);
  const std::optional<uint64_t> innermost = scopes.call_at.find(start + offset);
  if (!innermost) return;
  const LineTable& lines = lines_of(*unit);
  const std::span<const LineTable::Row> rows = lines.rows_in(start, start + offset + 1);
  SourceSpan span = rows.empty() ? SourceSpan{} : lines.span_of(rows.back());
  for (uint64_t index = *innermost; index != InlinedCall::none;) {
    const InlinedCall& call = scopes.calls[index];
    const Name& name = names_.get(call.callee, [&] {
      const std::string_view symbol = symbol_of(call.callee).substr(0, Limits::name_length);
      std::optional<std::string> demangled = demangle(symbol);
      return demangled ? Name{symbol, std::move(*demangled)} : Name{{}, std::string(symbol)};
    });
    out.push_back({.name = name.spelled, .span = span, .linkage_name = name.linkage});
    span = lines.span_of(call.file, call.line, call.column);
    index = call.parent;
  }
}

std::vector<FunctionSymbol> Dwarf::functions(Rva start, Rva end) const {
  const uint64_t low = base_ + start.value;
  const uint64_t high = base_ + end.value;
  std::vector<FunctionSymbol> functions;
  const auto add_from = [&](const RangeIndex::Range& part) {
    const RangeIndex& index = scopes_of(unit_at(part.value)).function_at;
    for (const auto& code :
         index.overlapping(std::max(low, part.start), std::min(high, part.end))) {
      functions.push_back({.address = Rva(code.start - base_),
                           .size = static_cast<uint32_t>(code.end - code.start),
                           .name = symbol_of(code.value)});
    }
  };
  for (const RangeIndex* units : {&aranges().units, &other_units()}) {
    for (const RangeIndex::Range& part : units->overlapping(low, high)) {
      diagnostics_.attempt(needed_by_, [&] { add_from(part); });
    }
  }
  return functions;
}

}  // namespace

std::unique_ptr<NativeLines> open_dwarf(const ElfFile& file, const std::string& needed_by,
                                        Environment environment) {
  return std::make_unique<Dwarf>(file, 0, needed_by, environment);
}

std::unique_ptr<NativeLines> open_dwarf(const MachOFile& file, const std::string& needed_by,
                                        Environment environment) {
  return std::make_unique<Dwarf>(file, file.image_base(), needed_by, environment);
}

}  // namespace aotscope
