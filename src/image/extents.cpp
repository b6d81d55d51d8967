#include "image/extents.h"

#include <algorithm>

#include <llvm/BinaryFormat/ELF.h>

#include "container/elf.h"
#include "container/macho.h"
#include "container/pe.h"

namespace aotscope {
namespace {

using enum ExtentKind;

// Code in a section of these names is managed, so what no method covers is not native code.
bool holds_managed_code(std::string_view section) {
  return section == "__managedcode" || section == ".managed";
}

// A section that may hold anything, such as .rodata, explains nothing.
ExtentKind kind_of_section(std::string_view name, bool is_code) {
  constexpr std::pair<std::string_view, ExtentKind> prefixes[] = {
      {".eh_frame", unwind},    {"__eh_frame", unwind},   {"__unwind_info", unwind},
      {".gcc_except", unwind},  {"__gcc_except", unwind}, {".ARM.ex", unwind},
      {".rel", fixups},         {".got", fixups},         {".plt", fixups},
      {"__got", fixups},        {"__stub", fixups},       {"__la_symbol", fixups},
      {".debug", debug_info},   {"__debug", debug_info},  {".gnu_debug", debug_info},
      {".symtab", debug_info},  {".strtab", debug_info},  {".dyn", lookup_tables},
      {".hash", lookup_tables}, {".gnu.", lookup_tables}, {".note", headers},
      {".interp", headers},     {".comment", headers},    {".shstrtab", headers}};
  for (const auto& [prefix, kind] : prefixes) {
    if (name.starts_with(prefix)) return kind;
  }
  return is_code && !holds_managed_code(name) ? native_code : unexplained;
}

}  // namespace

void FileExtents::add(Bytes bytes, ExtentKind kind, std::string_view part, ExtentOwner owner) {
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(file.data());
  if (!bytes.empty() && file.has(offset, bytes.size()))
    extents.push_back({offset, bytes.size(), kind, false, part, owner});
}

void FileExtents::add_start(Bytes from, ExtentKind kind, std::string_view part, ExtentOwner owner) {
  const size_t count = extents.size();
  add(from, kind, part, owner);
  if (extents.size() > count) extents.back().open_ended = true;
}

void add_container_extents(const PeFile& pe, FileExtents& out) {
  using Directory = PeFile::Directory;
  struct Known {
    Directory directory;
    ExtentKind kind;
    std::string_view part;
  };
  constexpr Known directories[] = {{Directory::exports, lookup_tables, "PE exports"},
                                   {Directory::imports, fixups, "PE imports"},
                                   {Directory::resources, resources, "Win32 resources"},
                                   {Directory::exceptions, unwind, "runtime functions"},
                                   {Directory::base_relocations, fixups, "base relocations"},
                                   {Directory::debug, debug_info, "debug directory"},
                                   {Directory::cli_header, headers, "CLI header"}};
  for (const auto& [directory, kind, part] : directories) {
    const DataDirectory range = pe.directory(directory);
    out.add(pe.memory().try_from(range.address()).clipped(0, range.size), kind, part);
  }
  // This one is never loaded, so its address is an offset in the file.
  const DataDirectory signature = pe.directory(Directory::certificates);
  out.add(out.file.clipped(signature.rva, signature.size), headers, "Authenticode signature");

  constexpr uint64_t pe_header_pointer = 0x3c;
  constexpr uint64_t size_of_headers = 84;
  out.add(out.file.clipped(0, out.file.u32(out.file.u32(pe_header_pointer) + size_of_headers)),
          headers, "PE headers");
  for (const PeFile::DebugEntry& entry : pe.debug_entries()) {
    const bool is_pdb = entry.type == PeFile::DebugEntry::embedded_pdb;
    out.add(entry.data, debug_info, is_pdb ? "embedded PDB" : "debug directory");
  }
  // An assembly or a composite image keeps its tables in an executable section too.
  const bool is_native = pe.directory(Directory::cli_header).rva == 0 &&
                         std::ranges::count(pe.exports(), "RTR_HEADER", &PeFile::Export::name) == 0;
  for (const Segment& section : pe.memory().segments()) {
    out.add(section.bytes, kind_of_section(section.name, is_native && section.executable),
            section.name);
  }
}

void add_container_extents(const ElfFile& elf, FileExtents& out) {
  const Bytes file = elf.file();
  const unsigned word = elf.pointer_size();
  const uint64_t sizes_at = 28 + 3 * word;  // e_ehsize, then each table's entry size and count
  out.add(file.clipped(0, file.u16(sizes_at)), headers, "ELF headers");
  for (const unsigned table : {1U, 2U}) {
    const uint64_t entry_size = file.u16(sizes_at + 4 * table - 2);
    out.add(file.clipped(file.pointer(24 + table * word, word),
                         entry_size * file.u16(sizes_at + 4 * table)),
            headers, "ELF headers");
  }
  for (const ElfFile::Section& section : elf.sections()) {
    if (section.type == llvm::ELF::SHT_NOBITS) continue;
    const bool is_code = (section.flags & llvm::ELF::SHF_EXECINSTR) != 0;
    out.add(section.bytes, kind_of_section(section.name, is_code), section.name);
  }
}

void add_container_extents(const MachOFile& macho, FileExtents& out) {
  constexpr uint64_t header_size = 32;
  constexpr uint64_t size_of_commands = 20;
  out.add(out.file.clipped(0, header_size + out.file.u32(size_of_commands)), headers,
          "Mach-O headers");
  for (const MachOFile::Section& section : macho.sections()) {
    // An object is not linked with any native code yet.
    out.add(section.bytes, kind_of_section(section.name, section.is_code() && !macho.is_object()),
            section.name);
  }
  for (const Segment& segment : macho.memory().segments()) {
    if (segment.name == "__LINKEDIT") out.add(segment.bytes, lookup_tables, segment.name);
  }
}

}  // namespace aotscope
