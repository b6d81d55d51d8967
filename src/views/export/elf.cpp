#include "container/elf.h"

#include <map>

#include <llvm/BinaryFormat/ELF.h>

#include "base/escape.h"
#include "views/export/dwarf_writer.h"
#include "views/export/formats.h"
#include "views/method_view.h"

// gdb and perf place a symbol file by its section names, its build id and its file offsets, so the
// surest symbol file for an ELF image is a copy with a symbol table and DWARF appended. The code of
// any other image is first wrapped in a small ELF file, at the addresses and offsets that it had.
//
// LLVM writes ELF only from its assembler, which would need its code generators' back ends.

namespace aotscope {
namespace {

namespace elf = llvm::ELF;

struct Elf32 {
  using Header = elf::Elf32_Ehdr;
  using Segment = elf::Elf32_Phdr;
  using Section = elf::Elf32_Shdr;
  using Symbol = elf::Elf32_Sym;
};

struct Elf64 {
  using Header = elf::Elf64_Ehdr;
  using Segment = elf::Elf64_Phdr;
  using Section = elf::Elf64_Shdr;
  using Symbol = elf::Elf64_Sym;
};

constexpr uint64_t page_size = 4096;

void pad_with_zeros(uint64_t size, Text& out) {
  const size_t count = size - out.size();
  out.commit(std::fill_n(out.reserve(count), count, '\0'));
}

uint32_t add_string(std::string_view text, Text& table) {
  if (table.empty()) table << '\0';
  if (table.size() > INT32_MAX) throw_unusable("there are too many names for an ELF file");
  const auto offset = static_cast<uint32_t>(table.size());
  table << text << '\0';
  return offset;
}

uint16_t machine_of(Arch arch) {
  switch (arch) {
    case Arch::x64:
      return elf::EM_X86_64;
    case Arch::x86:
      return elf::EM_386;
    case Arch::arm64:
      return elf::EM_AARCH64;
    case Arch::arm:
      break;
  }
  return elf::EM_ARM;
}

// Code that lies in one piece in the image's file.
struct CodeRun {
  Rva address;
  Bytes bytes;
};

std::vector<CodeRun> code_runs(const ExportJob& job, std::span<const CodeRange> ranges) {
  std::vector<CodeRun> runs;
  Bytes available;
  for (const CodeRange& range : ranges) {
    if (!runs.empty() && range.end() - runs.back().address <= available.size()) {
      runs.back().bytes = available.slice(0, range.end() - runs.back().address);
      continue;
    }
    job.diagnostics.attempt(job.image.identity().path, [&] {
      const Bytes code = range.image->code_at(range.address, range.size);
      if (!runs.empty() &&
          code.file_offset() < runs.back().bytes.file_offset() + runs.back().bytes.size()) {
        code.fail(0, "two sections share their bytes");
      }
      runs.push_back({range.address, code});
      available = range.image->bytes_from(range.address);
    });
  }
  return runs;
}

template <typename Elf>
class ElfWriter {
 public:
  explicit ElfWriter(const ExportJob& job)
      : job_(job), ranges_(code_ranges(job.image, job.native_part)) {}

  void write() {
    if (const ElfFile* original = job_.image.elf_file()) {
      copy(*original);
    } else {
      wrap_code();
    }
    add_symbols_and_lines();
    finish();
  }

 private:
  using Section = typename Elf::Section;

  void copy(const ElfFile& original) {
    const Bytes file = original.file();
    header_ = file.read<typename Elf::Header>(0);
    out_ << file.chars();
    for (const ElfFile::Section& section : original.sections()) {
      const bool is_replaced =
          (section.flags & elf::SHF_ALLOC) == 0 && section.name != ".debug_frame" &&
          (section.type == elf::SHT_SYMTAB || section.type == elf::SHT_STRTAB ||
           section.name.starts_with(".debug_") || section.name.starts_with(".gnu_debug"));
      // An empty entry keeps the numbers by which the others are known.
      if (is_replaced || sections_.empty()) {
        sections_.emplace_back();
        continue;
      }
      add_section(section.name,
                  file.read<Section>(header_.e_shoff + sections_.size() * sizeof(Section)));
    }
    if (sections_.empty()) sections_.emplace_back();
  }

  void wrap_code() {
    const std::vector<CodeRun> runs = code_runs(job_, ranges_);
    const Cpu& cpu = job_.image.cpu();
    std::memcpy(header_.e_ident, elf::ElfMagic, 4);
    header_.e_ident[elf::EI_CLASS] = cpu.pointer_size == 8 ? elf::ELFCLASS64 : elf::ELFCLASS32;
    header_.e_ident[elf::EI_DATA] = elf::ELFDATA2LSB;
    header_.e_version = header_.e_ident[elf::EI_VERSION] = elf::EV_CURRENT;
    header_.e_type = elf::ET_DYN;
    header_.e_machine = machine_of(cpu.arch);
    if (cpu.arch == Arch::arm) header_.e_flags = elf::EF_ARM_EABI_VER5;
    header_.e_phoff = header_.e_ehsize = sizeof header_;
    header_.e_phentsize = sizeof(typename Elf::Segment);
    header_.e_phnum = runs.size();
    sections_.emplace_back();

    Text segments;
    pad_with_zeros(sizeof header_ + runs.size() * sizeof(typename Elf::Segment), out_);
    for (const CodeRun& run : runs) {
      // An entry of a bundle may lie very far into it.
      const uint64_t offset = run.bytes.file_offset();
      const bool keeps_offset = offset >= out_.size() && offset <= run.address.value;
      pad_with_zeros(
          keeps_offset ? offset : out_.size() + (run.address.value - out_.size()) % page_size,
          out_);
      typename Elf::Segment segment{};
      segment.p_type = elf::PT_LOAD;
      segment.p_flags = elf::PF_R | elf::PF_X;
      // A process maps more than the methods, and pprof wants a segment to start where that does.
      const uint64_t lead = keeps_offset && &run == runs.data() ? offset : 0;
      segment.p_offset = out_.size() - lead;
      segment.p_vaddr = segment.p_paddr = run.address.value - lead;
      segment.p_filesz = segment.p_memsz = lead + run.bytes.size();
      segment.p_align = uint64_t{1}
                        << std::countr_zero((run.address.value - out_.size()) | page_size);
      put(segment, segments);
      Section& section =
          append_section(&run == runs.data() ? ".text" : format(".text.{}", &run - runs.data()),
                         elf::SHT_PROGBITS, run.bytes.chars());
      section.sh_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
      section.sh_addr = run.address.value;
    }
    overwrite(sizeof header_, segments.view());
  }

  void add_symbols_and_lines() {
    const Image& image = job_.image;
    index_sections();
    DwarfWriter dwarf(image.cpu());
    put(typename Elf::Symbol{}, symbols_);
    if (image.cpu().arch == Arch::arm) add_mapping_symbols();
    const size_t local_symbols = symbols_.size() / sizeof(typename Elf::Symbol);
    Text spelled;
    Text name;
    std::vector<LineRange> lines;
    UnwindTable unwind;
    for (const CodeRange& range : ranges_) {
      spelled.clear();
      name.clear();
      spell_name_or_address(*range.image, *range.method, job_.diagnostics, spelled);
      name << Printable{spelled.view()};
      const bool is_thumb = image.cpu().arch == Arch::arm && !range.method->a32;
      if (!name.empty()) {
        add_symbol(name.view(), range.address + is_thumb, range.size, elf::STB_GLOBAL,
                   elf::STT_FUNC);
      }
      job_.diagnostics.attempt(image.identity().path, [&] { line_ranges(range, lines); });
      if (!lines.empty()) dwarf.add(range, name.view(), lines);
      if (image.elf_file() != nullptr) continue;  // the copy has its own unwind rules
      job_.diagnostics.attempt(image.identity().path, [&] {
        if (range.image->unwind_table(*range.method, unwind)) dwarf.add_unwind_rules(range, unwind);
      });
    }
    for (const DwarfSection& section : dwarf.finish()) {
      append_section(section.name, elf::SHT_PROGBITS, section.contents.view());
    }
    add_string("", symbol_names_);
    append_section(".strtab", elf::SHT_STRTAB, symbol_names_.view());
    pad_with_zeros(align_up(out_.size(), 8), out_);
    Section& table = append_section(".symtab", elf::SHT_SYMTAB, symbols_.view());
    table.sh_link = sections_.size() - 2;
    table.sh_info = local_symbols;
    table.sh_entsize = sizeof(typename Elf::Symbol);
    table.sh_addralign = image.cpu().pointer_size;
  }

  // These tell a disassembler where Thumb and A32 code start.
  void add_mapping_symbols() {
    for (const CodeRange& range : ranges_) {
      if (&range != ranges_.data() && (&range)[-1].method->a32 == range.method->a32) continue;
      add_symbol(range.method->a32 ? "$a" : "$t", range.address, 0, elf::STB_LOCAL,
                 elf::STT_NOTYPE);
    }
  }

  void index_sections() {
    for (size_t index = 0; index < sections_.size(); ++index) {
      const Section& section = sections_[index];
      if ((section.sh_flags & elf::SHF_EXECINSTR) != 0 && section.sh_size != 0) {
        code_sections_[Rva(section.sh_addr)] = index;
      }
    }
  }

  void add_symbol(std::string_view name, Rva address, uint32_t size, uint8_t binding,
                  uint8_t type) {
    typename Elf::Symbol symbol{};
    symbol.st_name = add_string(name, symbol_names_);
    symbol.st_value = address.value;
    symbol.st_size = size;
    symbol.setBindingAndType(binding, type);
    const auto next = code_sections_.upper_bound(address);
    symbol.st_shndx =
        next == code_sections_.begin() ? size_t{elf::SHN_ABS} : std::prev(next)->second;
    put(symbol, symbols_);
  }

  Section& add_section(std::string_view name, Section section) {
    if (sections_.size() >= elf::SHN_LORESERVE - 1) throw_unusable("there are too many sections");
    section.sh_name = add_string(name, section_names_);
    return sections_.emplace_back(section);
  }

  Section& append_section(std::string_view name, uint32_t type, std::string_view contents) {
    Section section{};
    section.sh_type = type;
    section.sh_offset = out_.size();
    section.sh_size = contents.size();
    section.sh_addralign = 1;
    out_ << contents;
    return add_section(name, section);
  }

  void finish() {
    header_.e_shstrndx = sections_.size();
    Section& names = append_section(".shstrtab", elf::SHT_STRTAB, "");
    names.sh_size = section_names_.size();
    out_ << section_names_.view();
    pad_with_zeros(align_up(out_.size(), 8), out_);
    header_.e_shoff = out_.size();
    header_.e_shentsize = sizeof(Section);
    header_.e_shnum = sections_.size();
    for (const Section& section : sections_) put(section, out_);
    overwrite(0, {reinterpret_cast<const char*>(&header_), sizeof header_});
    job_.output.write(out_.view());
  }

  void overwrite(size_t offset, std::string_view bytes) {
    const size_t size = out_.size();
    out_.truncate(offset);
    out_ << bytes;
    out_.truncate(size);
  }

  const ExportJob& job_;
  std::vector<CodeRange> ranges_;
  typename Elf::Header header_{};
  std::vector<Section> sections_;
  std::map<Rva, size_t> code_sections_;
  Text section_names_;
  Text symbols_;
  Text symbol_names_;
  Text out_;
};

}  // namespace

void export_elf(const ExportJob& job) {
  const ElfFile* original = job.image.elf_file();
  if (original != nullptr ? original->is_64_bit() : job.image.cpu().pointer_size == 8) {
    ElfWriter<Elf64>(job).write();
  } else {
    ElfWriter<Elf32>(job).write();
  }
}

}  // namespace aotscope
