#include "container/macho.h"

#include <algorithm>

#include <llvm/BinaryFormat/MachO.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/limits.h"
#include "container/macho_link.h"

namespace aotscope {

namespace macho = llvm::MachO;

namespace {

std::string_view fixed_name(Bytes header, uint64_t offset) {
  const std::string_view name = header.slice(offset, 16).chars();
  return name.substr(0, name.find('\0'));
}

bool is_zero_filled(uint32_t flags) {
  const uint32_t type = flags & macho::SECTION_TYPE;
  return type == macho::S_ZEROFILL || type == macho::S_GB_ZEROFILL ||
         type == macho::S_THREAD_LOCAL_ZEROFILL;
}

// The size of an entry in a section of stubs or symbol pointers, and 0 for any other section.
uint64_t import_size(const macho::section_64& header) {
  switch (header.flags & macho::SECTION_TYPE) {
    case macho::S_SYMBOL_STUBS:
      return header.reserved2;
    case macho::S_LAZY_SYMBOL_POINTERS:
    case macho::S_NON_LAZY_SYMBOL_POINTERS:
      return 8;
    default:
      return 0;
  }
}

}  // namespace

bool MachOFile::Section::is_code() const {
  return (flags & (macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS)) != 0;
}

bool MachOFile::has_signature(Bytes file) {
  return file.has(0, 4) && file.u32(0) == macho::MH_MAGIC_64;
}

std::vector<Bytes> MachOFile::slices(Bytes file) {
  // A Java class file has the same signature, and then its version, which is at least 45.
  constexpr uint32_t most_slices = 32;
  const auto big_endian = [&](uint64_t at) { return __builtin_bswap32(file.u32(at)); };
  std::vector<Bytes> found;
  if (!file.has(0, sizeof(macho::fat_header)) || big_endian(0) != macho::FAT_MAGIC) return found;
  if (big_endian(4) > most_slices) return found;
  for (uint32_t i = 0; i < big_endian(4); ++i) {
    const uint64_t entry = sizeof(macho::fat_header) + i * sizeof(macho::fat_arch);
    found.push_back(file.clipped(big_endian(entry + 8), big_endian(entry + 12)));
  }
  return found;
}

MachOFile::MachOFile(Bytes file) {
  if (!has_signature(file)) throw_unusable("is not a 64-bit Mach-O file");
  const auto header = file.named("Mach-O header").read<macho::mach_header_64>(0);
  cpu_type_ = header.cputype;
  file_type_ = header.filetype;
  if (!is_object()) {
    read_commands(file);
    return;
  }
  linked_copy_ = std::make_shared<std::vector<uint8_t>>(file.span().begin(), file.span().end());
  read_commands(Bytes(*linked_copy_, "Mach-O object"));
  link();
}

void MachOFile::read_commands(Bytes file) {
  file = file.named("Mach-O load commands");
  const auto header = file.read<macho::mach_header_64>(0);
  std::vector<Segment> segments;
  Cursor cursor(file.slice(sizeof header, header.sizeofcmds));
  for (uint32_t left = header.ncmds; left > 0; --left) {
    const auto [kind, size] = cursor.rest().read<macho::load_command>(0);
    if (size < sizeof(macho::load_command)) cursor.fail("a command is shorter than its header");
    const Bytes command = cursor.take(size);
    if (kind == macho::LC_SEGMENT_64) {
      read_segment(file, command, segments);
    } else if (kind == macho::LC_UUID) {
      uuid_ = command.slice(8, 16);
    } else if (kind == macho::LC_SYMTAB) {
      const auto table = command.read<macho::symtab_command>(0);
      symbols_ = file.clipped(table.symoff, table.nsyms * sizeof(macho::nlist_64)).named("symbols");
      strings_ = file.clipped(table.stroff, table.strsize);
    } else if (kind == macho::LC_DYSYMTAB) {
      const auto table = command.read<macho::dysymtab_command>(0);
      indirect_symbols_ = file.clipped(table.indirectsymoff, uint64_t{4} * table.nindirectsyms);
    } else if (kind == macho::LC_DYLD_CHAINED_FIXUPS) {
      const auto table = command.read<macho::linkedit_data_command>(0);
      chained_fixups_ = file.clipped(table.dataoff, table.datasize).named("chained fixups");
    }
  }

  for (Section& section : sections_) {
    section.address = section.address - image_base_;
    if (!is_object()) continue;
    segments.push_back({std::string(section.name), section.address, section.size, section.bytes,
                        section.is_code()});
  }
  std::ranges::sort(segments, {}, &Segment::address);
  for (Segment& segment : segments) {
    if (segment.address.value < image_base_) continue;  // __PAGEZERO
    segment.address = segment.address - image_base_;
    memory_.add(std::move(segment));
  }
}

void MachOFile::read_segment(Bytes file, Bytes command, std::vector<Segment>& segments) {
  Cursor cursor(command);
  const auto header = cursor.read<macho::segment_command_64>();
  const std::string_view name = fixed_name(command, offsetof(macho::segment_command_64, segname));
  const Bytes bytes = file.clipped(header.fileoff, header.filesize);
  missing_bytes_ += header.filesize - bytes.size();
  if (!is_object()) {
    if (name == "__TEXT") image_base_ = header.vmaddr;
    segments.push_back({std::string(name), Rva(header.vmaddr), header.vmsize, bytes,
                        (header.initprot & macho::VM_PROT_EXECUTE) != 0});
  }
  for (uint32_t left = header.nsects; left > 0; --left) {
    const Bytes entry = cursor.take(sizeof(macho::section_64));
    const auto section = entry.read<macho::section_64>(0);
    // A debug file lists the program's sections without their contents.
    const bool stored = section.offset != 0 && !is_zero_filled(section.flags);
    sections_.push_back({fixed_name(entry, 16), fixed_name(entry, 0), Rva(section.addr),
                         section.size, section.flags,
                         file.clipped(section.offset, stored ? section.size : 0).named("section")});
    section_headers_.push_back(entry);
  }
}

void MachOFile::link() {
  const std::optional<Arch> cpu = arch();
  if (!cpu) return;
  const Bytes file(*linked_copy_, "Mach-O relocations");
  uint64_t total = 0;
  for (size_t i = 0; i < sections_.size(); ++i) {
    const auto header = section_headers_[i].read<macho::section_64>(0);
    const Bytes table =
        file.clipped(header.reloff, header.nreloc * sizeof(macho::any_relocation_info));
    missing_bytes_ += header.nreloc * sizeof(macho::any_relocation_info) - table.size();
    total += table.size();
    if (total > file.size()) table.fail(0, "the tables overlap");
    const Section& section = sections_[i];
    if (section.bytes.size() < section.size) continue;
    const auto contents =
        std::span(*linked_copy_).subspan(section.bytes.file_offset(), section.bytes.size());
    apply_macho_relocations(*cpu, table, symbols_, section.address, contents);
  }
}

std::optional<Arch> MachOFile::arch() const {
  if (cpu_type_ == macho::CPU_TYPE_X86_64) return Arch::x64;
  if (cpu_type_ == macho::CPU_TYPE_ARM64) return Arch::arm64;
  return std::nullopt;
}

bool MachOFile::is_object() const { return file_type_ == macho::MH_OBJECT; }

const MachOFile::Section* MachOFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

std::string_view MachOFile::symbol_name(uint32_t offset) const {
  std::string_view name = strings_.clipped(offset, Limits::name_length).chars();
  if (name.starts_with('_')) name.remove_prefix(1);
  return name.substr(0, name.find('\0'));
}

std::vector<MachOFile::Symbol> MachOFile::symbols() const {
  std::vector<Symbol> found;
  for (Cursor cursor(symbols_); cursor.remaining() >= sizeof(macho::nlist_64);) {
    const auto entry = cursor.read<macho::nlist_64>();
    if ((entry.n_type & (macho::N_STAB | macho::N_TYPE)) != macho::N_SECT) continue;
    found.push_back({symbol_name(entry.n_strx), Rva(entry.n_value - image_base_), entry.n_sect,
                     (entry.n_type & (macho::N_EXT | macho::N_PEXT)) == macho::N_EXT});
  }
  return found;
}

std::optional<Rva> MachOFile::find_export(std::string_view name) const {
  for (Cursor cursor(symbols_); cursor.remaining() >= sizeof(macho::nlist_64);) {
    const auto entry = cursor.read<macho::nlist_64>();
    if (entry.n_type == (uint8_t{macho::N_SECT} | macho::N_EXT) &&
        symbol_name(entry.n_strx) == name) {
      return Rva(entry.n_value - image_base_);
    }
  }
  return std::nullopt;
}

// The indirect symbol table says which symbol each stub and each symbol pointer stands for.
std::vector<Fixup> MachOFile::imports() const {
  std::vector<Fixup> found;
  uint64_t budget = indirect_symbols_.size() / 4;
  for (size_t i = 0; i < sections_.size(); ++i) {
    const auto header = section_headers_[i].read<macho::section_64>(0);
    const uint64_t entry_size = import_size(header);
    if (entry_size == 0) continue;
    const uint64_t count = std::min(budget, header.size / entry_size);
    budget -= count;
    Cursor cursor(indirect_symbols_.clipped(uint64_t{4} * header.reserved1, 4 * count));
    for (Rva at = sections_[i].address; cursor.remaining() >= 4; at = at + entry_size) {
      // The index of a pointer to a local symbol has a high bit set, so it is out of range.
      const uint64_t entry = cursor.u32() * sizeof(macho::nlist_64);
      if (symbols_.has(entry, 4)) found.push_back({at, {}, symbol_name(symbols_.u32(entry))});
    }
  }
  sort_fixups(found);
  return found;
}

// Each segment names its own format, but a linker gives them all the same.
uint16_t MachOFile::chained_pointer_format() const {
  const Bytes starts = chained_fixups_.from(chained_fixups_.u32(4));
  Cursor cursor(starts);
  for (uint32_t left = cursor.u32(); left > 0; --left) {
    if (const uint32_t offset = cursor.u32(); offset != 0) return starts.u16(uint64_t{offset} + 6);
  }
  return macho::DYLD_CHAINED_PTR_64;
}

std::optional<Rva> MachOFile::pointer_at(Rva field) const {
  const uint64_t stored = memory_.from(field, "pointer").u64(0);
  if (stored == 0) return std::nullopt;
  if (chained_fixups_.empty()) return Rva(stored - image_base_);

  // A chained pointer is a 36-bit target, the distance to the next one, and a bit for an import.
  if (stored >> 63 != 0) return std::nullopt;
  const uint64_t target = stored & ((uint64_t{1} << 36) - 1);
  const uint16_t kind = chained_pointer_format();
  if (kind == macho::DYLD_CHAINED_PTR_64_OFFSET) return Rva(target);
  if (kind == macho::DYLD_CHAINED_PTR_64) return Rva(target - image_base_);
  throw_unusable("uses chained pointer format {}, which is not supported", kind);
}

}  // namespace aotscope
