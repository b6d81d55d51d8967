#include "container/pe.h"

#include <algorithm>

#include <llvm/BinaryFormat/COFF.h>

#include "base/cursor.h"
#include "base/error.h"

namespace aotscope {

namespace coff = llvm::COFF;

bool PeFile::has_signature(Bytes file) { return file.chars().starts_with("MZ"); }

PeFile::PeFile(Bytes file, Layout layout) {
  constexpr uint64_t pe_header_pointer = 0x3c;
  const Bytes headers = file.named("PE header");
  Cursor cursor(headers, headers.u32(pe_header_pointer));
  if (cursor.take(4).chars() != std::string_view("PE\0\0", 4)) {
    throw_unusable("starts like a Windows program, but has no PE header");
  }
  const Bytes coff_header = cursor.take(coff::Header16Size);
  machine_ = coff_header.u16(0);
  timestamp_ = coff_header.u32(4);

  const Bytes optional = cursor.take(coff_header.u16(16));
  const uint16_t magic = optional.u16(0);
  is_64_bit_ = magic == coff::PE32Header::PE32_PLUS;
  if (!is_64_bit_ && magic != coff::PE32Header::PE32) optional.fail(0, "neither PE32 nor PE32+");
  image_base_ = is_64_bit_ ? optional.u64(24) : optional.u32(28);
  image_size_ = optional.u32(56);
  const uint64_t count_at = is_64_bit_ ? 108 : 92;
  directories_ = optional.clipped(count_at + 4, optional.u32(count_at) * sizeof(DataDirectory));

  read_sections(file, cursor.take(uint64_t{coff_header.u16(2)} * coff::SectionSize), layout);
}

void PeFile::read_sections(Bytes file, Bytes table, Layout layout) {
  for (Cursor cursor(table); !cursor.at_end();) {
    const Bytes header = cursor.take(coff::SectionSize);
    const std::string_view name = header.slice(0, coff::NameSize).chars();
    const uint32_t address = header.u32(12);
    const uint32_t size = header.u32(8) != 0 ? header.u32(8) : header.u32(16);
    const uint32_t stored = layout == Layout::loaded ? size : std::min(size, header.u32(16));
    const Bytes bytes = file.clipped(layout == Layout::loaded ? address : header.u32(20), stored);
    missing_bytes_ += stored - bytes.size();
    memory_.add({.name = std::string(name.substr(0, name.find('\0'))),
                 .address = Rva(address),
                 .size = size,
                 .bytes = bytes,
                 .executable = (header.u32(36) & coff::IMAGE_SCN_MEM_EXECUTE) != 0});
  }
}

DataDirectory PeFile::directory(Directory which) const {
  const uint64_t at = static_cast<uint64_t>(which) * sizeof(DataDirectory);
  return directories_.has(at, sizeof(DataDirectory)) ? directories_.read<DataDirectory>(at)
                                                     : DataDirectory{};
}

Bytes PeFile::directory_bytes(Directory which, const char* label) const {
  const DataDirectory range = directory(which);
  return memory_.slice(range.address(), range.size, label);
}

std::vector<PeFile::DebugEntry> PeFile::debug_entries() const {
  constexpr uint64_t entry_size = 28;
  std::vector<DebugEntry> entries;
  Cursor cursor(directory_bytes(Directory::debug, "debug directory"));
  while (cursor.remaining() >= entry_size) {
    const Bytes entry = cursor.take(entry_size);
    const Bytes data = memory_.try_from(Rva(entry.u32(20))).clipped(0, entry.u32(16));
    entries.push_back({entry.u32(12), entry.u32(4), entry.u16(10), data.named("debug entry")});
  }
  return entries;
}

std::vector<CodeView> PeFile::codeviews() const {
  constexpr uint16_t portable_marker = 0x504d;
  std::vector<CodeView> records;
  for (const DebugEntry& entry : debug_entries()) {
    if (entry.type != DebugEntry::codeview || !entry.data.chars().starts_with("RSDS")) continue;
    records.push_back({.guid = entry.data.read<Guid>(4),
                       .age = entry.data.u32(20),
                       .stamp = entry.stamp,
                       .portable = entry.minor_version == portable_marker,
                       .path = std::string(entry.data.c_string(24))});
  }
  return records;
}

std::vector<PeFile::Export> PeFile::exports() const {
  const char* const label = "export table";
  const Bytes header = directory_bytes(Directory::exports, label);
  if (header.empty()) return {};
  const uint64_t count = header.u32(24);
  const Bytes addresses = memory_.slice(Rva(header.u32(28)), uint64_t{4} * header.u32(20), label);
  const Bytes names = memory_.slice(Rva(header.u32(32)), 4 * count, label);
  const Bytes ordinals = memory_.slice(Rva(header.u32(36)), 2 * count, label);
  std::vector<Export> exports;
  for (uint64_t i = 0; i < count; ++i) {
    exports.push_back({memory_.from(Rva(names.u32(4 * i)), label).c_string(0),
                       Rva(addresses.u32(uint64_t{4} * ordinals.u16(2 * i)))});
  }
  return exports;
}

void PeFile::read_base_relocations(std::vector<BaseRelocation>& out) const {
  constexpr uint32_t block_header_size = 8;
  Cursor cursor(directory_bytes(Directory::base_relocations, "base relocations"));
  out.reserve(cursor.remaining() / sizeof(uint16_t));
  while (cursor.remaining() >= block_header_size) {
    const Rva page(cursor.u32());
    const uint32_t block_size = cursor.u32();
    if (block_size < block_header_size) cursor.fail("a block is shorter than its header");
    for (Cursor block(cursor.take(block_size - block_header_size)); block.remaining() >= 2;) {
      const uint16_t entry = block.u16();
      const auto type = static_cast<uint8_t>(entry >> 12);
      if (type != coff::IMAGE_REL_BASED_ABSOLUTE) out.push_back({page + (entry & 0xfff), type});
    }
  }
}

}  // namespace aotscope
