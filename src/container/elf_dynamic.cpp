// The part of an ELF file that the dynamic loader reads. It is found through the program headers
// alone, so it is there in a stripped file and in a process's memory.

#include <algorithm>

#include <llvm/BinaryFormat/ELF.h>

#include "base/cursor.h"
#include "container/elf.h"

namespace aotscope {

namespace elf = llvm::ELF;

namespace {

// The kinds of relocation that write one pointer.
struct PointerRelocations {
  uint16_t machine;
  uint32_t relative;
  uint32_t absolute;
  uint32_t data_import;
  uint32_t call_import;
};

constexpr PointerRelocations pointer_relocations[] = {
    {elf::EM_X86_64, elf::R_X86_64_RELATIVE, elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT,
     elf::R_X86_64_JUMP_SLOT},
    {elf::EM_AARCH64, elf::R_AARCH64_RELATIVE, elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT,
     elf::R_AARCH64_JUMP_SLOT},
    {elf::EM_386, elf::R_386_RELATIVE, elf::R_386_32, elf::R_386_GLOB_DAT, elf::R_386_JUMP_SLOT},
    {elf::EM_ARM, elf::R_ARM_RELATIVE, elf::R_ARM_ABS32, elf::R_ARM_GLOB_DAT, elf::R_ARM_JUMP_SLOT},
};

// A GNU hash table does not say how many symbols there are. The last is the one that ends the chain
// of the last bucket.
uint64_t count_hashed_symbols(Bytes table, unsigned pointer_size) {
  const uint32_t first_hashed = table.u32(4);
  Cursor cursor(table, 16 + uint64_t{table.u32(8)} * pointer_size);
  uint64_t last = 0;
  for (uint32_t buckets = cursor.checked_count(table.u32(0), 4); buckets > 0; --buckets) {
    last = std::max<uint64_t>(last, cursor.u32());
  }
  if (last < first_hashed) return first_hashed;
  cursor.skip((last - first_hashed) * 4);
  while ((cursor.u32() & 1) == 0) ++last;
  return last + 1;
}

}  // namespace

std::optional<uint64_t> ElfFile::dynamic_value(uint64_t tag) const {
  const ProgramHeader* dynamic = program_header(elf::PT_DYNAMIC);
  if (dynamic == nullptr) return std::nullopt;
  for (Cursor cursor(dynamic->bytes); cursor.remaining() >= uint64_t{2} * pointer_size();) {
    const uint64_t key = cursor.pointer(pointer_size());
    const uint64_t value = cursor.pointer(pointer_size());
    if (key == elf::DT_NULL) break;
    if (key == tag) return value;
  }
  return std::nullopt;
}

Bytes ElfFile::dynamic_table(uint64_t address_tag, const char* label) const {
  const std::optional<uint64_t> address = dynamic_value(address_tag);
  if (!address) return {};
  // glibc's loader rewrites these entries to process addresses; musl's and Android's do not.
  const bool rewritten = load_bias_ != 0 && *address >= load_bias_;
  return memory_.try_from(Rva(rewritten ? *address - load_bias_ : *address)).named(label);
}

Bytes ElfFile::sized_dynamic_table(uint64_t address_tag, uint64_t size_tag,
                                   const char* label) const {
  return dynamic_table(address_tag, label).clipped(0, dynamic_value(size_tag).value_or(0));
}

uint64_t ElfFile::dynamic_symbol_count() const {
  if (const Bytes hash = dynamic_table(elf::DT_HASH, "symbol hash table"); !hash.empty()) {
    return hash.u32(4);
  }
  const Bytes hash = dynamic_table(elf::DT_GNU_HASH, "symbol hash table");
  return hash.empty() ? 0 : count_hashed_symbols(hash, pointer_size());
}

ElfSymbols ElfFile::dynamic_symbols() const {
  return first_dynamic_symbols(dynamic_symbol_count());
}

ElfSymbols ElfFile::first_dynamic_symbols(uint64_t count) const {
  const Bytes entries = dynamic_table(elf::DT_SYMTAB, "dynamic symbol table");
  return {entries.clipped(0, count * ElfSymbols::entry_size(is_64_bit_)),
          sized_dynamic_table(elf::DT_STRTAB, elf::DT_STRSZ, "dynamic strings"), is_64_bit_};
}

std::vector<Fixup> ElfFile::fixups() const {
  const char* const label = "dynamic relocations";
  std::vector<Fixup> found;
  read_relocations(sized_dynamic_table(elf::DT_RELA, elf::DT_RELASZ, label), true, found);
  read_relocations(sized_dynamic_table(elf::DT_REL, elf::DT_RELSZ, label), false, found);
  read_packed_relocations(sized_dynamic_table(elf::DT_RELR, elf::DT_RELRSZ, label), found);
  read_relocations(sized_dynamic_table(elf::DT_JMPREL, elf::DT_PLTRELSZ, label),
                   dynamic_value(elf::DT_PLTREL) == elf::DT_RELA, found);
  sort_fixups(found);
  return found;
}

void ElfFile::read_relocations(Bytes table, bool has_addends, std::vector<Fixup>& out) const {
  const auto* kinds =
      std::ranges::find(pointer_relocations, machine_, &PointerRelocations::machine);
  if (table.empty() || kinds == std::end(pointer_relocations)) return;
  // Imports are not hashed, so a hash table's count may leave them out.
  const ElfSymbols symbols = first_dynamic_symbols(UINT32_MAX);
  const unsigned symbol_shift = is_64_bit_ ? 32 : 8;
  const uint64_t entry_size = uint64_t{pointer_size()} * (has_addends ? 3 : 2);
  out.reserve(out.size() + table.size() / entry_size);
  for (Cursor cursor(table); cursor.remaining() >= entry_size;) {
    const Rva field(cursor.pointer(pointer_size()));
    const uint64_t info = cursor.pointer(pointer_size());
    const uint64_t addend = has_addends ? cursor.pointer(pointer_size()) : 0;
    const uint64_t kind = info & ((uint64_t{1} << symbol_shift) - 1);
    if (kind == kinds->relative) {
      out.push_back({field, has_addends ? Rva(addend) : stored_pointer(field).value_or(Rva())});
    } else if (kind == kinds->absolute || kind == kinds->data_import ||
               kind == kinds->call_import) {
      const ElfSymbol symbol = symbols[info >> symbol_shift];
      out.push_back(symbol.defined ? Fixup{field, symbol.address + addend}
                                   : Fixup{field, {}, symbols.name_of(symbol)});
    }
  }
}

// An even word is the address of a field. An odd one is a bitmap of the words that follow.
void ElfFile::read_packed_relocations(Bytes table, std::vector<Fixup>& out) const {
  const uint64_t width = pointer_size();
  const auto add = [&](Rva field) {
    out.push_back({field, stored_pointer(field).value_or(Rva())});
  };
  Rva next;
  for (Cursor cursor(table); cursor.remaining() >= width;) {
    const uint64_t word = cursor.pointer(pointer_size());
    if (word % 2 == 0) {
      if (Rva(word) < next) cursor.fail("packed relocations are out of order");
      add(Rva(word));
      next = Rva(word) + width;
      continue;
    }
    for (uint64_t bits = word >> 1; bits != 0; bits &= bits - 1) {
      add(next + std::countr_zero(bits) * width);
    }
    next = next + (8 * width - 1) * width;
  }
}

std::optional<Rva> ElfFile::stored_pointer(Rva field) const {
  const uint64_t stored = memory_.from(field, "pointer").pointer(0, pointer_size());
  if (stored == 0) return std::nullopt;
  return Rva(stored - load_bias_);
}

}  // namespace aotscope
