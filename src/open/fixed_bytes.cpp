#include "open/fixed_bytes.h"

#include <algorithm>

#include <llvm/BinaryFormat/COFF.h>

#include "clr/assembly.h"
#include "r2r/header.h"

namespace aotscope {
namespace {

void add_relocated_fields(const PeFile& pe, std::vector<Bytes>& written) {
  std::vector<PeFile::BaseRelocation> relocations;
  pe.read_base_relocations(relocations);
  for (const auto& [address, type] : relocations) {
    const uint64_t size = type == llvm::COFF::IMAGE_REL_BASED_HIGHLOW ? 4 : 8;
    written.push_back(pe.memory().try_from(address).clipped(0, size));
  }
}

void add_import_cells(const PeFile& pe, Bytes header, std::vector<Bytes>& written) {
  constexpr uint64_t entry_size = 20;
  const Bytes sections =
      r2r::Header::read(header).directory.section(pe.memory(), r2r::SectionId::imports);
  for (uint64_t at = 0; sections.has(at, entry_size); at += entry_size) {
    const auto cells = sections.read<DataDirectory>(at);
    written.push_back(pe.memory().try_from(cells.address()).clipped(0, cells.size));
  }
}

// Only its type tells a field's size, so each is taken to reach the next one or its section's end.
void add_writable_fields(const PeFile& pe, const clr::Metadata& metadata,
                         std::vector<Bytes>& written) {
  using clr::TableId;
  constexpr clr::Column data_address{TableId::field_rva, 0};
  constexpr clr::Column data_field{TableId::field_rva, 1};
  constexpr clr::Column field_flags{TableId::field, 0};
  constexpr uint32_t init_only = 0x20;
  std::vector<uint32_t> starts;
  std::vector<uint32_t> writable;
  for (uint32_t row = 1; row <= metadata.row_count(TableId::field_rva); ++row) {
    starts.push_back(metadata.cell(data_address, row));
    if ((metadata.cell(field_flags, metadata.cell(data_field, row)) & init_only) == 0) {
      writable.push_back(starts.back());
    }
  }
  std::ranges::sort(starts);
  for (const uint32_t start : writable) {
    const auto next = std::ranges::upper_bound(starts, start);
    const uint32_t size = next != starts.end() ? *next - start : UINT32_MAX;
    written.push_back(pe.memory().try_from(Rva(start)).clipped(0, size));
  }
}

std::vector<Bytes> sections_without(const PeFile& pe, Bytes file, std::vector<Bytes> written) {
  const auto offset_of = [&](Bytes part) -> uint64_t { return part.data() - file.data(); };
  std::vector<Bytes> sections;
  for (const Segment& section : pe.memory().segments()) sections.push_back(section.bytes);
  for (std::vector<Bytes>* parts : {&sections, &written}) {
    std::erase_if(*parts, [](Bytes part) { return part.empty(); });
    std::ranges::sort(*parts, {}, offset_of);
  }
  std::vector<Bytes> fixed;
  uint64_t at = 0;
  const auto keep_until = [&](uint64_t end) {
    if (at < end) fixed.push_back(file.slice(at, end - at));
    at = std::max(at, end);
  };
  auto gap = written.begin();
  for (const Bytes section : sections) {
    at = std::max(at, offset_of(section));
    const uint64_t end = offset_of(section) + section.size();
    for (; gap != written.end() && offset_of(*gap) < end; ++gap) {
      keep_until(offset_of(*gap));
      at = std::max(at, offset_of(*gap) + gap->size());
    }
    keep_until(end);
  }
  return fixed;
}

}  // namespace

std::optional<std::vector<Bytes>> fixed_bytes_of(Bytes file) {
  if (!PeFile::has_signature(file)) return std::nullopt;
  const PeFile pe(file);
  std::vector<Bytes> written;
  Bytes header;
  if (clr::Assembly::is_one(pe)) {
    const auto cli = clr::CliHeader::read(pe.memory(), pe.directory(PeFile::Directory::cli_header));
    header = pe.memory().try_from(cli.native_header.address());
    const Bytes metadata = pe.memory().try_from(cli.metadata.address());
    if (clr::Metadata::has_signature(metadata)) {
      add_writable_fields(pe, clr::Metadata(metadata), written);
    }
  } else {
    for (const PeFile::Export& exported : pe.exports()) {
      const Bytes bytes = pe.memory().try_from(exported.address);
      if (r2r::Header::has_signature(bytes)) header = bytes;
    }
    if (header.empty()) return std::nullopt;
  }
  if (r2r::Header::has_signature(header)) add_import_cells(pe, header, written);
  add_relocated_fields(pe, written);
  return sections_without(pe, file, std::move(written));
}

}  // namespace aotscope
