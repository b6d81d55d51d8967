#include <gtest/gtest.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/BinaryFormat/MachO.h>

#include "base/error.h"
#include "base/input.h"
#include "container/elf.h"
#include "container/macho.h"
#include "container/macho_link.h"
#include "support/blob.h"
#include "support/paths.h"

namespace aotscope::test {
namespace {

namespace elf = llvm::ELF;
namespace macho = llvm::MachO;
using namespace std::string_view_literals;

// A shared library in one segment, for arm64 or for arm.
Blob elf_library(bool is_64_bit) {
  const size_t width = is_64_bit ? 8 : 4;
  Blob file;
  const auto words = [&](std::initializer_list<uint64_t> values) {
    for (const uint64_t value : values) is_64_bit ? file.u64(value) : file.u32(value);
  };
  const auto segment = [&](uint32_t type, uint64_t start, uint64_t size) {
    file.u32(type);
    if (is_64_bit) file.u32(elf::PF_R);
    words({start, start, start, size, size});
    if (!is_64_bit) file.u32(elf::PF_R);
    words({4});
  };
  const auto symbol = [&](uint32_t name, uint64_t address, uint16_t section) {
    file.u32(name);
    if (!is_64_bit) words({address, 16});
    file.u8(elf::STB_GLOBAL << 4 | elf::STT_FUNC).u8(0).u16(section);
    if (is_64_bit) words({address, 16});
  };

  file.text("\177ELF").u8(is_64_bit ? 2 : 1).u8(1);
  file.at(16).u16(elf::ET_DYN).u16(is_64_bit ? elf::EM_AARCH64 : elf::EM_ARM).u32(1);
  words({0, 0x40, 0});
  file.u32(0).u16(0).u16(0).u16(3).at(0x40);
  segment(elf::PT_LOAD, 0, 0x800);
  segment(elf::PT_NOTE, 0x100, 20);
  segment(elf::PT_DYNAMIC, 0x200, 0x100);
  file.at(0x100).u32(4).u32(4).u32(elf::NT_GNU_BUILD_ID).text("GNU\0abcd"sv);

  file.at(0x200);
  words({elf::DT_SYMTAB, 0x300, elf::DT_STRTAB, 0x380, elf::DT_STRSZ, 16, elf::DT_GNU_HASH, 0x3a0,
         elf::DT_RELA, 0x400, elf::DT_RELASZ, 6 * width, elf::DT_RELR, 0x480, elf::DT_RELRSZ,
         2 * width});
  file.at(0x300);
  symbol(0, 0, 0);
  symbol(1, 0, elf::SHN_UNDEF);
  symbol(6, 0x700, 1);
  file.at(0x380).text("\0puts\0oatdata\0"sv);
  file.at(0x3a0).u32(1).u32(2).u32(0).u32(0).u32(2).u32(1);

  file.at(0x400);
  words({0x610,
         is_64_bit ? uint64_t{1} << 32 | elf::R_AARCH64_JUMP_SLOT : 1 << 8 | elf::R_ARM_JUMP_SLOT,
         0});
  words({0x600, is_64_bit ? uint64_t{elf::R_AARCH64_RELATIVE} : uint64_t{elf::R_ARM_RELATIVE},
         0x740});
  file.at(0x480);
  words({0x500, 0b101});
  file.at(0x500);
  words({0x710, 0, 0x720});
  file.at(0x7ff).u8(0);
  return file;
}

class ElfOfEachWidth : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Elf, ElfOfEachWidth, testing::Bool());

TEST_P(ElfOfEachWidth, ReadsWhatTheLoaderReads) {
  const Blob library = elf_library(GetParam());
  const ElfFile file(library.bytes());
  EXPECT_EQ(file.arch(), GetParam() ? Arch::arm64 : Arch::arm);
  EXPECT_EQ(file.build_id().chars(), "abcd");
  EXPECT_EQ(file.missing_bytes(), 0U);

  const ElfSymbols symbols = file.dynamic_symbols();
  EXPECT_EQ(symbols.size(), 3U);
  EXPECT_EQ(symbols.find("oatdata").value().address, Rva(0x700));
  EXPECT_FALSE(symbols.find("oat"));
  EXPECT_FALSE(symbols.find("puts"));

  const std::vector<Fixup> fixups = file.fixups();
  ASSERT_EQ(fixups.size(), 4U);
  EXPECT_EQ(fixups[0].target, Rva(0x710));
  EXPECT_EQ(fixups[1].field, Rva(0x500 + 2 * file.pointer_size()));
  EXPECT_EQ(fixups[1].target, Rva(0x720));
  EXPECT_EQ(fixup_at(fixups, Rva(0x600))->target, Rva(0x740));
  EXPECT_EQ(fixup_at(fixups, Rva(0x610))->import, "puts");
  EXPECT_EQ(fixup_at(fixups, Rva(0x608)), nullptr);
}

TEST_P(ElfOfEachWidth, ReadsAsMuchAsATruncatedFileHolds) {
  const Blob library = elf_library(GetParam());
  for (size_t size = 0x100; size < 0x800; size += 7) {
    const ElfFile file(library.bytes().slice(0, size));
    EXPECT_EQ(file.missing_bytes(), 0x800 - size);
    EXPECT_EQ(file.build_id().empty(), size < 0x114);
  }
  EXPECT_THROW(ElfFile(library.bytes().slice(0, 20)), Error);
}

TEST(Elf, ReadsAnImageInMemoryWhereTheLoaderRewroteIt) {
  constexpr uint64_t base = 0x7f0000000000;
  Blob image = elf_library(true);
  image.at(0x208).u64(base + 0x300);  // DT_SYMTAB
  image.at(0x500).u64(base + 0x710);
  const ElfFile file(ProcessAddress(base), [&](ProcessAddress address) {
    const uint64_t offset = address.value - base;  // two mappings, split at 0x500
    return image.bytes().clipped(offset, offset < 0x500 ? 0x500 - offset : 0x300);
  });
  EXPECT_EQ(file.build_id().chars(), "abcd");
  EXPECT_EQ(file.dynamic_symbols().find("oatdata").value().address, Rva(0x700));
  EXPECT_EQ(file.stored_pointer(Rva(0x500)), Rva(0x710));
}

TEST(Elf, TakesALargeSegmentCountFromTheFirstSectionHeader) {
  constexpr uint32_t count = 70000;
  Blob core;
  core.put(elf::Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', 2, 1},
                           .e_type = elf::ET_CORE,
                           .e_phoff = 0x80,
                           .e_shoff = 0x40,
                           .e_phnum = 0xffff,
                           .e_shnum = 1});
  core.put(elf::Elf64_Shdr{.sh_info = count});
  for (uint64_t i = count; i > 0; --i) {
    core.put(
        elf::Elf64_Phdr{.p_type = elf::PT_LOAD, .p_vaddr = i << 12, .p_filesz = 4, .p_memsz = 4});
  }
  const ElfFile file(core.bytes());
  EXPECT_TRUE(file.is_core());
  EXPECT_EQ(file.memory().segments().size(), count);
  EXPECT_EQ(file.memory().try_from(Rva(uint64_t{count} << 12)).chars(), "\177ELF");
}

TEST(Elf, ReadsTheSectionsThatALinkerWrote) {
  const Input library = Input::map(fixture("symbols/elf/pricing.so"));
  const Input debug = Input::map(fixture("symbols/elf/pricing.so.dbg"));
  const ElfFile stripped(library.bytes);
  const ElfFile symbols(debug.bytes);
  EXPECT_EQ(stripped.debug_link().value().name, "pricing.so.dbg");
  EXPECT_EQ(stripped.build_id().chars(), symbols.build_id().chars());
  EXPECT_EQ(stripped.static_symbols().size(), 0U);
  EXPECT_GT(symbols.static_symbols().size(), 0U);
  EXPECT_EQ(stripped.section(".text")->bytes.size(), symbols.section(".text")->size);
  EXPECT_TRUE(symbols.section(".text")->bytes.empty());
}

constexpr uint64_t macho_base = 0x100000000;

// A program with a stub for `puts` at 0x300 and a pointer at 0x340. With a pointer format, it has
// chained fixups.
Blob macho_program(uint64_t pointer, uint16_t pointer_format) {
  Blob file;
  file.at(sizeof(macho::mach_header_64));
  file.put(macho::segment_command_64{macho::LC_SEGMENT_64, 152, "__TEXT", macho_base, 0x500, 0,
                                     0x500, 0, 0, 1});
  file.put(macho::section_64{"__stubs", "__TEXT", macho_base + 0x300, 12, 0x300, 0, 0, 0,
                             macho::S_SYMBOL_STUBS, 0, 12});
  file.put(macho::symtab_command{macho::LC_SYMTAB, 24, 0x400, 2, 0x440, 16});
  file.put(macho::dysymtab_command{
      .cmd = macho::LC_DYSYMTAB, .cmdsize = 80, .indirectsymoff = 0x460, .nindirectsyms = 1});
  file.put(macho::linkedit_data_command{macho::LC_DYLD_CHAINED_FIXUPS, 16, 0x480,
                                        pointer_format != 0 ? 0x40U : 0U});
  const auto size = static_cast<uint32_t>(file.position() - sizeof(macho::mach_header_64));
  file.at(0).put(macho::mach_header_64{macho::MH_MAGIC_64, macho::CPU_TYPE_ARM64, 0,
                                       macho::MH_EXECUTE, 4, size});
  file.at(0x340).u64(pointer);
  file.at(0x400).put(
      macho::nlist_64{1, uint8_t{macho::N_SECT} | macho::N_EXT, 1, 0, macho_base + 0x320});
  file.put(macho::nlist_64{7, macho::N_EXT});
  file.at(0x440).text("\0_main\0_puts\0"sv);
  file.at(0x460).u32(1);
  file.at(0x484).u32(0x20).at(0x4a0).u32(2).u32(0).u32(0x10).at(0x4b6).u16(pointer_format);
  file.at(0x4ff).u8(0);
  return file;
}

TEST(MachO, ReadsSymbolsAndImportsRelativeToTheHeader) {
  const Blob program = macho_program(0, 0);
  const MachOFile file(program.bytes());
  EXPECT_EQ(file.arch(), Arch::arm64);
  EXPECT_EQ(file.image_base(), macho_base);
  EXPECT_EQ(file.find_export("main"), Rva(0x320));
  EXPECT_EQ(file.find_export("puts"), std::nullopt);
  ASSERT_EQ(file.imports().size(), 1U);
  EXPECT_EQ(file.imports()[0].field, Rva(0x300));
  EXPECT_EQ(file.imports()[0].import, "puts");
  EXPECT_EQ(MachOFile(program.bytes().slice(0, 0x400)).missing_bytes(), 0x100U);
}

TEST(MachO, ReadsPointersInEachFormat) {
  const auto target = [](uint64_t pointer, uint16_t pointer_format) {
    return MachOFile(macho_program(pointer, pointer_format).bytes()).pointer_at(Rva(0x340));
  };
  constexpr uint64_t link = uint64_t{2} << 51;
  constexpr uint64_t import = uint64_t{1} << 63;
  EXPECT_EQ(target(macho_base + 0x320, 0), Rva(0x320));
  EXPECT_EQ(target(link | macho_base | 0x320, macho::DYLD_CHAINED_PTR_64), Rva(0x320));
  EXPECT_EQ(target(link | 0x320, macho::DYLD_CHAINED_PTR_64_OFFSET), Rva(0x320));
  EXPECT_EQ(target(import | 1, macho::DYLD_CHAINED_PTR_64), std::nullopt);
  EXPECT_THROW(target(0x320, macho::DYLD_CHAINED_PTR_ARM64E), Error);
}

TEST(MachO, RefusesACommandWithoutASize) {
  Blob program = macho_program(0, 0);
  program.at(sizeof(macho::mach_header_64) + 4).u32(0);
  EXPECT_THROW(MachOFile{program.bytes()}, Error);
}

// Relocates one instruction or word at address 0x1000, against symbols at 0x5368 and 0x2000.
uint32_t linked(Arch arch, uint32_t field,
                std::initializer_list<std::pair<uint32_t, uint32_t>> steps) {
  Blob symbols;
  symbols.put(macho::nlist_64{.n_value = 0x5368}).put(macho::nlist_64{.n_value = 0x2000});
  Blob relocations;
  for (const auto& [kind, symbol] : steps) relocations.u32(0).u32(kind << 28 | 0x0c000000 | symbol);
  apply_macho_relocations(arch, relocations.bytes(), symbols.bytes(), Rva(0x1000),
                          {reinterpret_cast<uint8_t*>(&field), sizeof field});
  return field;
}

TEST(MachO, LinksAnObject) {
  // The expected words are llvm-mc's for the instructions in the comments.
  EXPECT_EQ(linked(Arch::arm64, 0x9000000c, {{macho::ARM64_RELOC_PAGE21, 0}}),
            0x9000002cU);  // adrp x12, #0x4000
  EXPECT_EQ(linked(Arch::arm64, 0xf940018c, {{macho::ARM64_RELOC_PAGEOFF12, 0}}),
            0xf941b58cU);  // ldr x12, [x12, #0x368]
  EXPECT_EQ(linked(Arch::arm64, 0x91000000,
                   {{macho::ARM64_RELOC_ADDEND, 8}, {macho::ARM64_RELOC_PAGEOFF12, 0}}),
            0x910dc000U);  // add x0, x0, #0x370
  EXPECT_EQ(linked(Arch::arm64, 0x94000000, {{macho::ARM64_RELOC_BRANCH26, 1}}),
            0x94000400U);  // bl #0x1000
  EXPECT_EQ(linked(Arch::x64, 0, {{macho::X86_64_RELOC_BRANCH, 1}}), 0x2000U - 0x1004);
  EXPECT_EQ(linked(Arch::x64, 4,
                   {{macho::X86_64_RELOC_SUBTRACTOR, 1}, {macho::X86_64_RELOC_UNSIGNED, 0}}),
            0x336cU);
  EXPECT_THROW(linked(Arch::x64, 0, {{macho::X86_64_RELOC_BRANCH, 2}}), Error);
}

}  // namespace
}  // namespace aotscope::test
