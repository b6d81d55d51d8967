// In a PDB for native code, the section contributions say which module holds an address. Its lines
// are those of the outermost function. Each inlined call is a record nested in its caller's, with a
// short program of annotations that steps through the callee's code ranges and lines. The callee's
// name is in the id stream, and its class's in the type stream.

#include <algorithm>

#include <llvm/DebugInfo/CodeView/CodeView.h>

#include "base/error.h"
#include "clr/metadata_tables.h"
#include "debuginfo/native_lines.h"
#include "debuginfo/pdb_file.h"
#include "debuginfo/range_index.h"

namespace aotscope {
namespace {

namespace cv = llvm::codeview;

constexpr uint64_t section_header_size = 40;

// The records of the type or the id stream, which refer to each other by number.
class TypeRecords {
 public:
  explicit TypeRecords(Bytes stream) {
    if (stream.empty()) return;
    first_ = stream.u32(8);
    records_ = stream.slice(stream.u32(4), stream.u32(16));
    for (Cursor cursor(records_); !cursor.at_end(); CodeViewRecord::read(cursor)) {
      positions_.push_back(static_cast<uint32_t>(cursor.position()));
    }
  }

  // Of kind 0 if there is none.
  CodeViewRecord operator[](uint32_t number) const {
    if (number - first_ >= positions_.size()) return {};
    Cursor cursor(records_, positions_[number - first_]);
    return CodeViewRecord::read(cursor);
  }

 private:
  uint32_t first_ = 0;
  Bytes records_;
  std::vector<uint32_t> positions_;
};

std::string_view class_name(const CodeViewRecord& type) {
  if (type.kind != cv::LF_CLASS && type.kind != cv::LF_STRUCTURE && type.kind != cv::LF_UNION) {
    return {};
  }
  // Before the name is the size: a small number itself, or the kind of number that follows.
  Cursor cursor(type.data, type.kind == cv::LF_UNION ? 8 : 16);
  if (const uint16_t size = cursor.u16(); size >= cv::LF_NUMERIC) {
    cursor.skip(size == cv::LF_CHAR ? 1 : size <= cv::LF_USHORT ? 2 : size <= cv::LF_ULONG ? 4 : 8);
  }
  return cursor.c_string();
}

// Where in the callee an offset of the outermost function is, if the call covers that offset.
std::optional<PdbModule::InlineeStart> run_annotations(Bytes annotations,
                                                       PdbModule::InlineeStart place,
                                                       uint32_t wanted) {
  using Op = cv::BinaryAnnotationsOpCode;
  const auto to_signed = [](uint32_t n) { return (n & 1) != 0 ? 0 - (n >> 1) : n >> 1; };
  std::optional<PdbModule::InlineeStart> open_row;  // started at or before `wanted`
  uint32_t offset = 0;
  for (Cursor cursor(annotations); !cursor.at_end() && cursor.peek() != 0;) {
    const auto op = static_cast<Op>(clr::read_compressed(cursor));
    const uint32_t operand = clr::read_compressed(cursor);
    std::optional<uint32_t> step;
    if (op == Op::ChangeFile) {
      place.file = operand;
    } else if (op == Op::ChangeLineOffset) {
      place.line += to_signed(operand);
    } else if (op == Op::CodeOffset) {
      offset = operand;
    } else if (op == Op::ChangeCodeOffset) {
      step = operand;
    } else if (op == Op::ChangeCodeOffsetAndLineOffset) {
      place.line += to_signed(operand >> 4);
      step = operand & 15;
    } else if (op == Op::ChangeCodeLengthAndCodeOffset) {
      step = clr::read_compressed(cursor);
    }
    if (step) {
      offset += *step;
      if (offset > wanted) return open_row;
      open_row = place;
    }
    if (op == Op::ChangeCodeLength || op == Op::ChangeCodeLengthAndCodeOffset) {
      if (wanted - offset < operand) return open_row;
      open_row.reset();
      if (op == Op::ChangeCodeLength) offset += operand;
    }
  }
  return std::nullopt;
}

class NativePdb final : public NativeLines {
 public:
  NativePdb(Input file, std::string needed_by, Environment environment);

  void rows(const Method& function, bool has_inlining, std::vector<SourceRow>& out) const override;
  void inlined_at(const Method& function, uint32_t offset,
                  std::vector<InlinedSource>& out) const override;
  std::vector<FunctionSymbol> functions(Rva start, Rva end) const override;

 private:
  struct Place {
    const PdbModule& module;
    SectionOffset start;
  };

  std::optional<Rva> address_of(SectionOffset place) const;
  std::optional<Place> place_of(Rva address) const;
  std::string inlinee_name(uint32_t id) const;

  PdbFile pdb_;
  Bytes sections_;
  RangeIndex owners_;  // a module, and a section in the high half
  Lazy<TypeRecords> types_;
  Lazy<TypeRecords> ids_;
};

NativePdb::NativePdb(Input file, std::string needed_by, Environment environment)
    : pdb_(std::move(file), std::move(needed_by), environment),
      sections_(pdb_.optional_stream(5, "PDB sections")) {
  if (!pdb_.optional_stream(4, "PDB address map").empty()) {
    throw_unusable(
        "the program was reordered after linking, and its PDB's address map is not read");
  }
  constexpr uint32_t code_section = 0x20;
  constexpr uint32_t version_with_coff_section = 0xeffe0000 + 20140516;
  std::vector<RangeIndex::Range> ranges;
  Cursor cursor(pdb_.contributions());
  const uint64_t entry_size =
      !cursor.at_end() && cursor.u32() == version_with_coff_section ? 32 : 28;
  while (!cursor.at_end()) {
    const Bytes entry = cursor.take(entry_size);
    if ((entry.u32(12) & code_section) == 0) continue;
    if (const std::optional<Rva> start = address_of({entry.u16(0), entry.u32(4)})) {
      ranges.push_back({start->value, start->value + entry.u32(8),
                        entry.u16(16) | uint64_t{entry.u16(0)} << 32});
    }
  }
  owners_ = RangeIndex(std::move(ranges));
}

std::optional<Rva> NativePdb::address_of(SectionOffset place) const {
  const uint64_t header = (place.section - uint64_t{1}) * section_header_size;
  if (!sections_.has(header, section_header_size)) return std::nullopt;
  return Rva(sections_.u32(header + 12)) + place.offset;
}

std::optional<NativePdb::Place> NativePdb::place_of(Rva address) const {
  const std::optional<uint64_t> owner = owners_.find(address.value);
  if (!owner) return std::nullopt;
  const auto section = static_cast<uint16_t>(*owner >> 32);
  return Place{pdb_.module(static_cast<uint16_t>(*owner)),
               {section, static_cast<uint32_t>(address - *address_of({section, 0}))}};
}

void NativePdb::rows(const Method& function, bool, std::vector<SourceRow>& out) const {
  out.clear();
  if (const auto place = place_of(function.address)) {
    place->module.lines(place->start, function.size, out);
  }
}

void NativePdb::inlined_at(const Method& function, uint32_t offset,
                           std::vector<InlinedSource>& out) const {
  const auto place = place_of(function.address + offset);
  if (!place) return;
  const std::vector<PdbProcedure>& procedures = place->module.procedures();
  const auto next = std::ranges::upper_bound(procedures, place->start, {}, &PdbProcedure::start);
  if (next == procedures.begin()) return;
  const PdbProcedure& procedure =
      *std::ranges::lower_bound(procedures, std::prev(next)->start, {}, &PdbProcedure::start);
  const uint32_t wanted = place->start.offset - procedure.start.offset;
  if (procedure.start.section != place->start.section || wanted >= procedure.size) return;

  size_t depth = 0;
  for (Cursor cursor(procedure.children); !cursor.at_end() && out.size() < deepest_inlining;) {
    const auto [kind, data] = CodeViewRecord::read(cursor);
    if (kind == cv::S_INLINESITE_END && depth-- == out.size()) break;
    if ((kind != cv::S_INLINESITE && kind != cv::S_INLINESITE2) || depth++ != out.size()) continue;
    const uint32_t inlinee = data.u32(8);
    const auto start = place->module.inlinee_start(inlinee);
    const auto at = run_annotations(data.from(kind == cv::S_INLINESITE ? 12 : 16),
                                    start.value_or(PdbModule::InlineeStart{}), wanted);
    if (!at) continue;
    out.push_back(
        {.name = inlinee_name(inlinee),
         .span = start ? SourceSpan{place->module.file(at->file), at->line} : SourceSpan{}});
  }
  std::ranges::reverse(out);
}

std::string NativePdb::inlinee_name(uint32_t id) const {
  const TypeRecords& ids = ids_.get([&] { return TypeRecords(pdb_.msf().stream(4, "PDB ids")); });
  const CodeViewRecord function = ids[id];
  std::string_view scope;
  if (function.kind == cv::LF_MFUNC_ID) {
    const auto& types = types_.get([&] { return TypeRecords(pdb_.msf().stream(2, "PDB types")); });
    scope = class_name(types[function.data.u32(0)]);
  } else if (function.kind != cv::LF_FUNC_ID) {
    return {};
  } else if (const CodeViewRecord text = ids[function.data.u32(0)]; text.kind == cv::LF_STRING_ID) {
    scope = text.data.c_string(4);
  }
  return format("{}{}{}", scope, scope.empty() ? "" : "::", function.data.c_string(8));
}

std::vector<FunctionSymbol> NativePdb::functions(Rva, Rva) const {
  std::vector<FunctionSymbol> functions;
  std::vector<RangeIndex::Range> ranges;
  for (size_t index = 0; index < pdb_.module_count(); ++index) {
    for (const PdbProcedure& procedure : pdb_.module(index).procedures()) {
      if (const std::optional<Rva> address = address_of(procedure.start)) {
        functions.push_back({.address = *address,
                             .size = procedure.size,
                             .rank = 1,
                             .name = procedure.record.c_string(35)});
        ranges.push_back({address->value, address->value + procedure.size});
      }
    }
  }
  // Code without debug information, and a PDB that was stripped for publishing, have only these.
  const RangeIndex procedures(std::move(ranges));
  constexpr uint32_t section_is_executable = 0x20000000;
  for (Cursor cursor(pdb_.global_symbols()); !cursor.at_end();) {
    const auto [kind, data] = CodeViewRecord::read(cursor);
    if (kind != cv::S_PUB32) continue;
    const SectionOffset place = SectionOffset::read(data, 4);
    const std::optional<Rva> address = address_of(place);
    if (address && !procedures.find(address->value) &&
        (sections_.u32(place.section * section_header_size - 4) & section_is_executable) != 0) {
      functions.push_back({.address = *address, .name = data.c_string(10)});
    }
  }
  return functions;
}

}  // namespace

std::unique_ptr<NativeLines> open_native_pdb(Input file, std::string needed_by,
                                             Environment environment) {
  return std::make_unique<NativePdb>(std::move(file), std::move(needed_by), environment);
}

}  // namespace aotscope
