#include "debuginfo/debug_file.h"

#include <libdeflate.h>

#include "base/escape.h"
#include "clr/metadata_tables.h"
#include "container/elf.h"
#include "container/macho.h"
#include "container/pe.h"
#include "debuginfo/il_pdb.h"
#include "debuginfo/pdb_file.h"

namespace aotscope {
namespace {

constexpr const char* loss = "there are no source lines";

std::optional<std::string> elf_mismatch(Bytes file, const ElfFile& program) {
  if (!ElfFile::has_signature(file)) return "it is not an ELF file";
  const ElfFile candidate(file);
  if (const Bytes wanted = program.build_id(); !wanted.empty()) {
    if (const Bytes id = candidate.build_id(); id.chars() != wanted.chars()) {
      return format("it is of another build (build id {}, not {})",
                    id.empty() ? "none" : to_hex(id.span()), to_hex(wanted.span()));
    }
  } else if (libdeflate_crc32(0, file.data(), file.size()) != program.debug_link()->crc) {
    return "it is of another build (its CRC is not the debug link's)";
  }
  if (candidate.sections().empty()) return "it is cut short";
  if (!has_dwarf(candidate) && candidate.static_symbols().size() == 0) return "it is stripped";
  return std::nullopt;
}

}  // namespace

FileRequest pdb_request(const std::string& path, const CodeView& wanted) {
  const std::string_view name = file_name(path);
  return {.needed_by = path,
          .purpose = loss,
          .names = {std::string(file_name(wanted.path)),
                    format("{}.pdb", name.substr(0, name.rfind('.')))},
          .recorded_path = wanted.path,
          .mismatch =
              [wanted](const Input& candidate) {
                return clr::MetadataTables::has_signature(candidate.bytes)
                           ? portable_pdb_mismatch(candidate.bytes, wanted)
                           : PdbFile::mismatch(candidate.bytes, wanted);
              },
          .key = wanted.portable ? BuildKey::of_portable_pdb(wanted.guid)
                                 : BuildKey::of_windows_pdb(wanted.guid, wanted.age)};
}

std::optional<FileRequest> debug_file_request(const std::string& path, const ElfFile& program) {
  const std::optional<ElfFile::DebugLink> link = program.debug_link();
  if (!link && program.build_id().empty()) return std::nullopt;
  FileRequest request{
      .needed_by = path,
      .purpose = loss,
      .names = {format("{}.dbg", file_name(path)), format("{}.debug", file_name(path))},
      .mismatch = [&program](const Input& file) { return elf_mismatch(file.bytes, program); },
      .key = BuildKey::of_bytes(BuildKey::Kind::elf_debug, program.build_id())};
  request.key.kind = BuildKey::Kind::elf_debug;  // even without an id, it has GNU's places
  if (link) request.names.emplace(request.names.begin(), link->name);
  return request;
}

std::optional<FileRequest> debug_file_request(const std::string& path, const MachOFile& program) {
  const Bytes uuid = program.uuid();
  if (uuid.empty()) return std::nullopt;
  return FileRequest{
      .needed_by = path,
      .purpose = loss,
      .names = {format("{}.dwarf", file_name(path))},
      .mismatch = [uuid](const Input& file) -> std::optional<std::string> {
        if (!MachOFile::has_signature(file.bytes) && MachOFile::slices(file.bytes).empty()) {
          return "it is not a Mach-O file";
        }
        const std::optional<MachOFile> candidate = macho_with_uuid(file.bytes, uuid);
        if (!candidate) return format("it is of another build (not UUID {})", to_hex(uuid.span()));
        if (candidate->section("__debug_info") == nullptr) return "it has no DWARF";
        if (candidate->missing_bytes() != 0) return "it is cut short";
        return std::nullopt;
      },
      .key = BuildKey::of_bytes(BuildKey::Kind::macho_debug, uuid)};
}

std::optional<FileRequest> debug_file_request(const std::string& path, const PeFile& program) {
  for (const CodeView& record : program.codeviews()) {
    if (!record.portable) return pdb_request(path, record);
  }
  return std::nullopt;
}

bool has_dwarf(const ElfFile& file) {
  const ElfFile::Section* lines = file.section(".debug_line");
  return (lines != nullptr && !lines->bytes.empty()) || file.section(".zdebug_line") != nullptr;
}

std::optional<MachOFile> macho_with_uuid(Bytes file, Bytes uuid) {
  std::vector<Bytes> slices = MachOFile::slices(file);
  if (slices.empty()) slices.push_back(file);
  for (const Bytes slice : slices) {
    if (!MachOFile::has_signature(slice)) continue;
    if (MachOFile candidate(slice); candidate.uuid().chars() == uuid.chars()) return candidate;
  }
  return std::nullopt;
}

}  // namespace aotscope
