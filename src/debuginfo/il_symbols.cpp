#include "debuginfo/il_symbols.h"

#include <algorithm>
#include <map>

#include "base/escape.h"
#include "base/inflate.h"
#include "clr/assembly.h"
#include "container/pe.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/il_pdb.h"
#include "debuginfo/msf.h"

namespace aotscope {
namespace {

// The last visible point at or before an offset, or else the first one.
const SourceSpan& point_for(std::span<const SourceRow> points, uint32_t il_offset) {
  const auto next = std::ranges::upper_bound(points, il_offset, {}, &SourceRow::offset);
  return (next == points.begin() ? next : std::prev(next))->span;
}

// A method's IL, after its one-byte or twelve-byte header. Empty if it can't be read, as in a dump
// that left it out.
Bytes il_of(const PeFile& assembly, uint32_t token) {
  constexpr clr::Column body_address{clr::TableId::method_def, 0};
  constexpr uint8_t tiny = 2;
  constexpr uint8_t fat = 3;
  try {
    const AddressSpace& memory = assembly.memory();
    const auto header =
        clr::CliHeader::read(memory, assembly.directory(PeFile::Directory::cli_header));
    const clr::MetadataTables metadata(header.metadata_bytes(memory));
    const Bytes body =
        memory.from(Rva(metadata.cell(body_address, clr::Token::of(token).row)), "IL");
    const uint8_t first = body.u8(0);
    if ((first & 3) == tiny) return body.slice(1, first >> 2);
    return (first & 3) == fat ? body.slice(12, body.u32(4)) : Bytes();
  } catch (const Error&) {
    return {};
  }
}

// A compiler that strips IL leaves an invalid opcode in its place, which says nothing of its size.
bool is_past_end(Bytes il, uint32_t il_offset) {
  return !il.empty() && il.chars() != "\xfe\x24" && il_offset >= il.size();
}

// A ReadyToRun image may also name a PDB of its machine code, which has no IL lines.
std::optional<CodeView> il_codeview(const PeFile& assembly) {
  std::vector<CodeView> records = assembly.codeviews();
  std::erase_if(records, [](const CodeView& record) { return record.path.ends_with(".ni.pdb"); });
  return records.empty() ? std::nullopt : std::optional(records.back());
}

FileRequest request_for(const std::string& path, const PeFile& assembly, const CodeView& wanted) {
  FileRequest request = pdb_request(path, wanted);
  for (const PeFile::DebugEntry& entry : assembly.debug_entries()) {
    constexpr std::string_view algorithm("SHA256\0", 7);
    if (entry.type == PeFile::DebugEntry::pdb_checksum &&
        entry.data.chars().starts_with(algorithm)) {
      request.key.checksum = "SHA256:" + to_hex(entry.data.clipped(algorithm.size(), 32).span());
    }
  }
  return request;
}

// The IL offset of the first statement in a range of code, or else of the last one before it.
uint32_t il_offset_in(std::span<const Bound> bounds, OffsetRange range) {
  constexpr ptrdiff_t reach = 8;  // a prolog and some unmapped code at most lie between
  const auto first = std::ranges::lower_bound(bounds, range.start, {}, &Bound::offset);
  for (auto at = first; at != bounds.end() && at - first < reach && at->offset < range.end; ++at) {
    if (at->kind == Bound::Kind::mapped) return at->bytecode_offset;
  }
  for (auto at = first; at != bounds.begin() && first - at < reach;) {
    if ((--at)->kind == Bound::Kind::mapped) return at->bytecode_offset;
  }
  return 0;
}

}  // namespace

IlSymbols::IlSymbols(std::string path, const PeFile& assembly, Environment environment)
    : path_(std::move(path)), assembly_(assembly), environment_(environment) {}

IlSymbols::~IlSymbols() = default;

const IlPdb* IlSymbols::pdb() const {
  const auto open = [&] {
    std::unique_ptr<IlPdb> pdb;
    environment_.diagnostics.attempt(path_, [&] { pdb = open_pdb(); });
    return pdb;
  };
  return pdb_.get(open).get();
}

std::unique_ptr<IlPdb> IlSymbols::open_pdb() const {
  for (const PeFile::DebugEntry& entry : assembly_.debug_entries()) {
    if (entry.type != PeFile::DebugEntry::embedded_pdb) continue;
    const Bytes data = entry.data.named("embedded PDB");
    if (!data.chars().starts_with("MPDB")) data.fail(0, "the signature is wrong");
    return open_portable_pdb(
        Input::adopt(path_, inflate(Compression::deflate, data.from(8), data.u32(4))), path_,
        environment_);
  }
  const std::optional<CodeView> wanted = il_codeview(assembly_);
  if (!wanted) {
    environment_.diagnostics.warn(path_, "was built without a PDB, so there are no source lines");
    return nullptr;
  }
  std::optional<Input> file = environment_.resolver.find(request_for(path_, assembly_, *wanted));
  if (!file) return nullptr;
  const auto open = Msf::has_signature(file->bytes) ? open_windows_il_pdb : open_portable_pdb;
  return open(std::move(*file), path_, environment_);
}

// The result lasts until this thread's next call. A damaged PDB costs a method its lines only.
const std::vector<SourceRow>& IlSymbols::sequence_points(uint32_t token) const {
  thread_local std::vector<SourceRow> points;
  const IlPdb* symbols = pdb();
  if (symbols == nullptr ||
      !environment_.diagnostics.attempt(path_, [&] { symbols->sequence_points(token, points); })) {
    points.clear();
  }
  return points;
}

SourceSpan IlSymbols::span_of(uint32_t token, uint32_t il_offset) const {
  const std::vector<SourceRow>& points = sequence_points(token);
  if (points.empty()) return {};
  if (il_offset > points.back().offset && is_past_end(il_of(assembly_, token), il_offset))
    return {};
  return point_for(points, il_offset);
}

void IlSymbols::rows(uint32_t token, std::span<const Bound> bounds,
                     std::vector<SourceRow>& out) const {
  out.clear();
  const std::vector<SourceRow>& points = sequence_points(token);
  if (points.empty() || bounds.empty()) return;
  out.push_back({0, points.front().span});
  for (const Bound& bound : bounds) {
    SourceSpan span;
    switch (bound.kind) {
      case Bound::Kind::mapped:
        span = point_for(points, bound.bytecode_offset);
        break;
      case Bound::Kind::prolog:
        span = points.front().span;
        break;
      case Bound::Kind::epilog:  // ends the statement that returns, or else the method
        span = out.back().span.file != nullptr ? out.back().span : points.back().span;
        break;
      case Bound::Kind::unmapped:
        break;
    }
    if (out.back().offset == bound.offset) out.pop_back();
    if (out.empty() || out.back().span != span) out.push_back({bound.offset, span});
  }
}

void IlSymbols::name_locals(uint32_t token, std::span<const Bound> bounds,
                            std::span<Variable> variables) const {
  const IlPdb* symbols = pdb();
  if (symbols == nullptr) return;
  // Scopes that share a slot never overlap, so the slot and the start identify a name.
  std::map<std::pair<uint32_t, uint32_t>, LocalName> names;
  environment_.diagnostics.attempt(path_, [&] {
    for (const LocalName& local : symbols->locals(token)) {
      names[{local.slot, local.scope.start}] = local;
    }
  });
  for (Variable& variable : variables) {
    if (variable.kind != Variable::Kind::local) continue;
    const auto first = names.lower_bound({variable.index, 0});
    const auto end = names.upper_bound({variable.index, UINT32_MAX});
    if (first == end) continue;
    if (std::next(first) == end) {  // optimised code moves a value in and out of its scope
      variable.name = first->second.name;
      continue;
    }
    const uint32_t il_offset = il_offset_in(bounds, variable.range);
    const auto next = names.upper_bound({variable.index, il_offset});
    if (next != first && std::prev(next)->second.scope.contains(il_offset)) {
      variable.name = std::prev(next)->second.name;
    }
  }
}

void IlSourceMap::rows(const Method& method, std::vector<SourceRow>& out) const {
  out.clear();
  const IlSymbols* symbols = method.token ? modules_(method.module) : nullptr;
  if (symbols == nullptr) return;
  thread_local std::vector<Bound> bounds;
  image_.bounds(method, bounds);
  symbols->rows(*method.token, bounds, out);
}

SourceSpan IlSourceMap::span_of(uint32_t module, uint32_t token, uint32_t il_offset) const {
  const IlSymbols* symbols = modules_(module);
  return symbols == nullptr ? SourceSpan{} : symbols->span_of(token, il_offset);
}

std::optional<std::string_view> IlSourceMap::text_of(const SourceFile& file) const {
  return Documents::text_of(file);
}

}  // namespace aotscope
