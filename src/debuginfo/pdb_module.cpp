#include <algorithm>

#include <llvm/DebugInfo/CodeView/CodeView.h>

#include "debuginfo/il_pdb.h"
#include "debuginfo/pdb_file.h"

namespace aotscope {
namespace {

namespace cv = llvm::codeview;

constexpr uint64_t symbols_signature_size = 4;
constexpr uint64_t fragment_header_size = 12;
constexpr uint32_t never_step_into_line = 0xf00f00;

bool is_native_procedure(uint16_t kind) {
  return kind == cv::S_GPROC32 || kind == cv::S_LPROC32 || kind == cv::S_GPROC32_ID ||
         kind == cv::S_LPROC32_ID;
}

}  // namespace

PdbModule::PdbModule(const PdbFile& pdb, Bytes symbols, Bytes subsections)
    : pdb_(pdb), symbols_(symbols) {
  for (Cursor cursor(subsections); !cursor.at_end(); cursor.align(4)) {
    const auto kind = cursor.read<cv::DebugSubsectionKind>();
    const Bytes data = cursor.take(cursor.u32());
    if (kind == cv::DebugSubsectionKind::Lines) {
      fragments_.push_back({SectionOffset::read(data, 0), data});
    } else if (kind == cv::DebugSubsectionKind::FileChecksums) {
      checksums_ = data;
    } else if (kind == cv::DebugSubsectionKind::InlineeLines) {
      read_inlinees(data);
    }
  }
  // Of functions that the linker folded into one, the first keeps its lines and its name.
  std::ranges::stable_sort(fragments_, {}, &Fragment::start);
  const auto folded = std::ranges::unique(fragments_, {}, &Fragment::start);
  fragments_.erase(folded.begin(), folded.end());
  files_ = FileSlots(checksums_.size() / 4);
}

void PdbModule::read_inlinees(Bytes subsection) {
  Cursor cursor(subsection);
  const bool lists_more_files = cursor.u32() == 1;
  while (!cursor.at_end()) {
    const uint32_t inlinee = cursor.u32();
    inlinees_.emplace(inlinee, cursor.read<InlineeStart>());
    if (lists_more_files) cursor.skip(uint64_t{4} * cursor.u32());
  }
}

std::optional<PdbModule::InlineeStart> PdbModule::inlinee_start(uint32_t inlinee) const {
  const auto entry = inlinees_.find(inlinee);
  return entry == inlinees_.end() ? std::nullopt : std::optional(entry->second);
}

// Parent, end, next, size, two offsets for debuggers, a type or a token, and the address.
PdbProcedure PdbModule::procedure_at(uint32_t position) const {
  Cursor cursor(symbols_, position);
  const Bytes record = CodeViewRecord::read(cursor).data;
  const uint32_t end = record.u32(4);
  if (end < cursor.position()) cursor.fail("a procedure ends before it starts");
  return {SectionOffset::read(record, 28), record.u32(12), record,
          cursor.take(end - cursor.position())};
}

const std::vector<PdbProcedure>& PdbModule::procedures() const {
  return procedures_.get([&] {
    std::vector<PdbProcedure> procedures;
    for (Cursor cursor(symbols_, symbols_signature_size); !cursor.at_end();) {
      const auto position = static_cast<uint32_t>(cursor.position());
      if (!is_native_procedure(CodeViewRecord::read(cursor).kind)) continue;
      cursor.skip(procedures.emplace_back(procedure_at(position)).children.size());
    }
    std::ranges::stable_sort(procedures, {}, &PdbProcedure::start);
    return procedures;
  });
}

void PdbModule::lines(SectionOffset start, uint32_t size, std::vector<SourceRow>& out) const {
  out.clear();
  auto fragment = std::ranges::upper_bound(fragments_, start, {}, &Fragment::start);
  if (fragment != fragments_.begin() && std::prev(fragment)->start.section == start.section) {
    --fragment;
  }
  for (; fragment != fragments_.end() && fragment->start.section == start.section &&
         fragment->start.offset < uint64_t{start.offset} + size;
       ++fragment) {
    append_lines(*fragment, start.offset, size, out);
  }
  if (!std::ranges::is_sorted(out, {}, &SourceRow::offset)) {
    std::ranges::stable_sort(out, {}, &SourceRow::offset);
  }
}

// A block for each file: its id, a count and a size, the lines, and perhaps their columns.
void PdbModule::append_lines(const Fragment& fragment, uint32_t start, uint32_t size,
                             std::vector<SourceRow>& out) const {
  const bool has_columns = (fragment.lines.u16(6) & cv::LF_HaveColumns) != 0;
  for (Cursor block(fragment.lines, fragment_header_size); !block.at_end();) {
    const uint32_t file_id = block.u32();
    const uint64_t count = block.u32();
    block.skip(4);
    const Bytes lines = block.take(8 * count);
    const Bytes columns = block.take(has_columns ? 4 * count : 0);
    for (uint64_t i = 0; i < count; ++i) {
      const uint32_t offset = fragment.start.offset + lines.u32(8 * i) - start;
      const uint32_t packed = lines.u32(8 * i + 4);
      const uint32_t line = packed & 0xffffff;
      if (offset >= size || line == hidden_line || line == never_step_into_line) continue;
      SourceSpan span{file(file_id), line};
      if (has_columns) {
        span.column = columns.u16(4 * i);
        span.end_column = columns.u16(4 * i + 2);
        if (span.end_column != 0) span.end_line = line + (packed >> 24 & 0x7f);
      }
      out.push_back({offset, span});
    }
  }
}

const SourceFile* PdbModule::file(uint32_t id) const {
  // CodeView numbers the algorithms as Checksum::Kind does.
  constexpr auto last_kind = static_cast<uint8_t>(Checksum::Kind::sha256);
  const Bytes entry = checksums_.from(id);
  entry.require(0, 6);
  return files_.get(id / 4, [&] {
    const auto kind = static_cast<Checksum::Kind>(entry.u8(5) <= last_kind ? entry.u8(5) : 0);
    return pdb_.document(entry.u32(0), {kind, entry.slice(6, entry.u8(4))});
  });
}

}  // namespace aotscope
