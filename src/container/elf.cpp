#include "container/elf.h"

#include <algorithm>

#include <llvm/BinaryFormat/ELF.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/limits.h"

namespace aotscope {

namespace elf = llvm::ELF;

namespace {

// The program header count that means "see the first section header".
constexpr uint32_t extended_count = 0xffff;

// The 32-bit structures widen to the 64-bit ones, whose fields have the same names.
elf::Elf64_Ehdr file_header(Bytes file, bool is_64_bit) {
  if (is_64_bit) return file.read<elf::Elf64_Ehdr>(0);
  const auto narrow = file.read<elf::Elf32_Ehdr>(0);
  return {.e_type = narrow.e_type,
          .e_machine = narrow.e_machine,
          .e_entry = narrow.e_entry,
          .e_phoff = narrow.e_phoff,
          .e_shoff = narrow.e_shoff,
          .e_phnum = narrow.e_phnum,
          .e_shnum = narrow.e_shnum,
          .e_shstrndx = narrow.e_shstrndx};
}

ElfFile::ProgramHeader read_program_header(Cursor& cursor, bool is_64_bit) {
  const auto widen = [](const auto& raw) -> ElfFile::ProgramHeader {
    return {raw.p_type,   raw.p_flags, raw.p_offset, Rva(raw.p_vaddr),
            raw.p_filesz, raw.p_memsz, raw.p_align};
  };
  return is_64_bit ? widen(cursor.read<elf::Elf64_Phdr>()) : widen(cursor.read<elf::Elf32_Phdr>());
}

elf::Elf64_Shdr section_header(Bytes table, uint64_t index, bool is_64_bit) {
  if (is_64_bit) return table.read<elf::Elf64_Shdr>(index * sizeof(elf::Elf64_Shdr));
  const auto narrow = table.read<elf::Elf32_Shdr>(index * sizeof(elf::Elf32_Shdr));
  return {narrow.sh_name,   narrow.sh_type, narrow.sh_flags, narrow.sh_addr,
          narrow.sh_offset, narrow.sh_size, narrow.sh_link,  narrow.sh_info};
}

// Empty if the string table is cut short before it.
std::string_view string_at(Bytes strings, uint64_t offset) {
  const std::string_view rest = strings.clipped(offset, Limits::name_length).chars();
  const size_t end = rest.find('\0');
  return end == std::string_view::npos ? std::string_view() : rest.substr(0, end);
}

void read_notes(Bytes bytes, uint64_t alignment, std::vector<ElfFile::Note>& out) {
  constexpr uint64_t header_size = 12;
  for (uint64_t at = 0; bytes.has(at, header_size);) {
    const uint64_t data_at = align_up(at + header_size + bytes.u32(at), alignment);
    const uint32_t data_size = bytes.u32(at + 4);
    if (!bytes.has(data_at, data_size)) return;
    const std::string_view owner = bytes.slice(at + header_size, bytes.u32(at)).chars();
    out.push_back({owner.substr(0, owner.find('\0')), bytes.u32(at + 8),
                   bytes.slice(data_at, data_size).named("ELF note")});
    at = align_up(data_at + data_size, alignment);
  }
}

}  // namespace

ElfSymbol ElfSymbols::operator[](size_t index) const {
  const auto widen = [](const auto& raw) {
    using Kind = ElfSymbol::Kind;
    const bool is_code = raw.getType() == elf::STT_FUNC || raw.getType() == elf::STT_GNU_IFUNC;
    const bool is_data = raw.getType() == elf::STT_OBJECT;
    return ElfSymbol{.address = Rva(raw.st_value),
                     .size = raw.st_size,
                     .name_offset = raw.st_name,
                     .kind = is_code ? Kind::function : (is_data ? Kind::object : Kind::other),
                     .defined = raw.st_shndx != elf::SHN_UNDEF,
                     .global = raw.getBinding() != elf::STB_LOCAL};
  };
  const uint64_t at = index * entry_size(is_64_bit_);
  return is_64_bit_ ? widen(entries_.read<elf::Elf64_Sym>(at))
                    : widen(entries_.read<elf::Elf32_Sym>(at));
}

std::string_view ElfSymbols::name_of(const ElfSymbol& symbol) const {
  return string_at(names_, symbol.name_offset);
}

std::optional<ElfSymbol> ElfSymbols::find(std::string_view name) const {
  for (size_t i = 0; i < size(); ++i) {
    const ElfSymbol symbol = (*this)[i];
    const Bytes stored = names_.clipped(symbol.name_offset, name.size() + 1);
    if (symbol.defined && string_at(stored, 0) == name) return symbol;
  }
  return std::nullopt;
}

bool ElfFile::has_signature(Bytes file) { return file.chars().starts_with("\177ELF"); }

ElfFile::ElfFile(Bytes file) : file_(file) {
  read_header(file);
  read_sections(file);
  for (ProgramHeader& header : program_headers_) {
    header.bytes = file.clipped(header.offset, header.file_size);
  }
  for (const ProgramHeader* load : loads()) {
    missing_bytes_ += load->file_size - load->bytes.size();
    memory_.add({.address = load->address,
                 .size = load->memory_size,
                 .bytes = load->bytes,
                 .executable = (load->flags & elf::PF_X) != 0});
  }
}

ElfFile::ElfFile(ProcessAddress header, const MemoryReader& read) {
  read_header(read(header));
  load_bias_ = header.value - header_address().value;
  const auto read_at = [&](Rva address) {
    return read(ProcessAddress(address.value + load_bias_));
  };
  for (ProgramHeader& each : program_headers_) {
    each.bytes = read_at(each.address).clipped(0, each.memory_size);
  }
  Rva mapped_end;
  for (const ProgramHeader* load : loads()) {
    // A segment that mprotect split lies in several pieces. What follows a hole is left out.
    for (Rva at = std::max(load->address, mapped_end); at - load->address < load->memory_size;) {
      const Bytes piece = read_at(at).clipped(0, load->memory_size - (at - load->address));
      if (piece.empty()) break;
      memory_.add({.address = at,
                   .size = piece.size(),
                   .bytes = piece,
                   .executable = (load->flags & elf::PF_X) != 0});
      mapped_end = at = at + piece.size();
    }
  }
}

void ElfFile::read_header(Bytes file) {
  file = file.named("ELF header");
  if (!has_signature(file)) throw_unusable("is not an ELF file");
  if (file.u8(elf::EI_DATA) == elf::ELFDATA2MSB) throw_unusable("is a big-endian ELF file");
  is_64_bit_ = file.u8(elf::EI_CLASS) == elf::ELFCLASS64;
  if (!is_64_bit_ && file.u8(elf::EI_CLASS) != elf::ELFCLASS32) {
    file.fail(elf::EI_CLASS, "neither 32-bit nor 64-bit");
  }
  const elf::Elf64_Ehdr header = file_header(file, is_64_bit_);
  abi_ = file.u8(elf::EI_OSABI);
  type_ = header.e_type;
  machine_ = header.e_machine;
  entry_point_ = Rva(header.e_entry);

  uint64_t count = header.e_phnum;
  if (count == extended_count) {
    count = section_header(file.from(header.e_shoff), 0, is_64_bit_).sh_info;
  }
  const uint64_t entry_size = is_64_bit_ ? sizeof(elf::Elf64_Phdr) : sizeof(elf::Elf32_Phdr);
  Cursor table(file.named("ELF program headers").clipped(header.e_phoff, count * entry_size));
  missing_bytes_ += count * entry_size - table.remaining();
  program_headers_.reserve(table.remaining() / entry_size);
  while (table.remaining() >= entry_size) {
    program_headers_.push_back(read_program_header(table, is_64_bit_));
  }
}

void ElfFile::read_sections(Bytes file) {
  const elf::Elf64_Ehdr header = file_header(file, is_64_bit_);
  if (header.e_shoff == 0) return;
  const uint64_t entry_size = is_64_bit_ ? sizeof(elf::Elf64_Shdr) : sizeof(elf::Elf32_Shdr);
  const Bytes table = file.named("ELF section headers").clipped(header.e_shoff, file.size());
  const uint64_t present = table.size() / entry_size;

  // Numbers too large for the file header are kept in the first section header.
  const auto first = present > 0 ? section_header(table, 0, is_64_bit_) : elf::Elf64_Shdr{};
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  const uint64_t names_index =
      header.e_shstrndx == elf::SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  if (count > present) missing_bytes_ += count * entry_size - table.size();

  const auto contents = [&](const elf::Elf64_Shdr& raw) {
    const bool stored = raw.sh_type != elf::SHT_NOBITS && raw.sh_type != elf::SHT_NULL;
    return stored ? file.clipped(raw.sh_offset, raw.sh_size).named("ELF section") : Bytes();
  };
  const uint64_t readable = std::min(count, present);
  const Bytes names =
      names_index < readable ? contents(section_header(table, names_index, is_64_bit_)) : Bytes();
  sections_.reserve(readable);
  for (uint64_t i = 0; i < readable; ++i) {
    const elf::Elf64_Shdr raw = section_header(table, i, is_64_bit_);
    sections_.push_back({string_at(names, raw.sh_name), raw.sh_type, raw.sh_link, raw.sh_flags,
                         Rva(raw.sh_addr), raw.sh_size, contents(raw)});
  }
}

std::vector<const ElfFile::ProgramHeader*> ElfFile::loads() const {
  std::vector<const ProgramHeader*> found;
  for (const ProgramHeader& header : program_headers_) {
    if (header.type == elf::PT_LOAD) found.push_back(&header);
  }
  std::ranges::sort(found, {}, &ProgramHeader::address);
  return found;
}

bool ElfFile::is_core() const { return type_ == elf::ET_CORE; }

std::optional<Arch> ElfFile::arch() const {
  if (is_64_bit_) {
    if (machine_ == elf::EM_X86_64) return Arch::x64;
    if (machine_ == elf::EM_AARCH64) return Arch::arm64;
  } else {
    if (machine_ == elf::EM_386) return Arch::x86;
    if (machine_ == elf::EM_ARM) return Arch::arm;
  }
  return std::nullopt;
}

Os ElfFile::os() const {
  if (abi_ == elf::ELFOSABI_FREEBSD) return Os::freebsd;
  const bool android = std::ranges::count(notes(), "Android", &Note::owner) > 0;
  return android ? Os::android : Os::linux_os;
}

Rva ElfFile::header_address() const {
  const ProgramHeader* first = program_header(elf::PT_LOAD);
  return first != nullptr ? first->address - first->offset : Rva();
}

const ElfFile::ProgramHeader* ElfFile::program_header(uint32_t type) const {
  const auto found = std::ranges::find(program_headers_, type, &ProgramHeader::type);
  return found != program_headers_.end() ? &*found : nullptr;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

std::vector<ElfFile::Note> ElfFile::notes() const {
  std::vector<Note> found;
  // Ranges that overlap are read once, so the result cannot outgrow the file.
  uint64_t read_up_to = 0;
  const auto read = [&](Bytes bytes, uint64_t offset, uint64_t alignment) {
    if (bytes.empty() || offset < read_up_to) return;
    read_notes(bytes, alignment == 8 ? 8 : 4, found);
    read_up_to = offset + bytes.size();
  };
  // The program headers of a debug file describe the program that it was split from.
  for (const Section& section : sections_) {
    if (section.type != elf::SHT_NOTE) continue;
    read(section.bytes, section.bytes.file_offset(), section.name == ".note.gnu.property" ? 8 : 4);
  }
  if (!found.empty()) return found;
  std::vector<ProgramHeader> headers;
  std::ranges::copy_if(program_headers_, std::back_inserter(headers),
                       [](const ProgramHeader& header) { return header.type == elf::PT_NOTE; });
  std::ranges::sort(headers, {}, &ProgramHeader::offset);
  for (const ProgramHeader& header : headers) read(header.bytes, header.offset, header.alignment);
  return found;
}

Bytes ElfFile::build_id() const {
  for (const Note& note : notes()) {
    if (note.type == elf::NT_GNU_BUILD_ID && note.owner == "GNU") return note.data;
  }
  return {};
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  const Section* link = section(".gnu_debuglink");
  if (link == nullptr || link->bytes.empty()) return std::nullopt;
  const Bytes bytes = link->bytes.named("debug link");
  const std::string_view name = bytes.c_string(0);
  return DebugLink{name, bytes.u32(align_up(name.size() + 1, 4))};
}

ElfSymbols ElfFile::static_symbols() const {
  const auto table = std::ranges::find(sections_, uint32_t{elf::SHT_SYMTAB}, &Section::type);
  if (table == sections_.end() || table->link >= sections_.size()) return {};
  return {table->bytes.named("symbol table"), sections_[table->link].bytes, is_64_bit_};
}

}  // namespace aotscope
