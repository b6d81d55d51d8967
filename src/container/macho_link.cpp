// A Mach-O relocation is a field's offset, a symbol, a width and a kind. The addend is in the
// field, unless that is an arm64 instruction: then a relocation of its own comes first and carries
// it. The distance between two symbols is a pair: one to subtract, then one to add.

#include "container/macho_link.h"

#include <cstring>
#include <utility>

#include <llvm/BinaryFormat/MachO.h>
#include <llvm/Support/MathExtras.h>

#include "base/cursor.h"

namespace aotscope {

namespace macho = llvm::MachO;

namespace {

enum class Action { add, subtract, set_addend, add_relative, branch, page, page_offset, unknown };

Action x64_action(uint32_t kind) {
  switch (kind) {
    case macho::X86_64_RELOC_UNSIGNED:
      return Action::add;
    case macho::X86_64_RELOC_SUBTRACTOR:
      return Action::subtract;
    case macho::X86_64_RELOC_BRANCH:
    case macho::X86_64_RELOC_SIGNED:
    case macho::X86_64_RELOC_SIGNED_1:
    case macho::X86_64_RELOC_SIGNED_2:
    case macho::X86_64_RELOC_SIGNED_4:
      return Action::add_relative;
    default:
      return Action::unknown;
  }
}

Action arm64_action(uint32_t kind) {
  switch (kind) {
    case macho::ARM64_RELOC_UNSIGNED:
      return Action::add;
    case macho::ARM64_RELOC_SUBTRACTOR:
      return Action::subtract;
    case macho::ARM64_RELOC_ADDEND:
      return Action::set_addend;
    case macho::ARM64_RELOC_BRANCH26:
      return Action::branch;
    case macho::ARM64_RELOC_PAGE21:
      return Action::page;
    case macho::ARM64_RELOC_PAGEOFF12:
      return Action::page_offset;
    default:
      return Action::unknown;
  }
}

uint64_t with_bits(uint64_t instruction, unsigned first, unsigned count, uint64_t value) {
  const uint64_t mask = ((uint64_t{1} << count) - 1) << first;
  return (instruction & ~mask) | (value << first & mask);
}

// A load or store counts its offset in units of what it moves.
unsigned offset_scale(uint64_t instruction) {
  if ((instruction & 0x3b000000) != 0x39000000) return 0;
  return (instruction & 0xc4800000) == 0x04800000 ? 4 : static_cast<unsigned>(instruction >> 30);
}

uint64_t relocated(Action action, uint64_t field, uint64_t place, uint64_t target) {
  switch (action) {
    case Action::add:
      return field + target;
    case Action::subtract:
      return field - target;
    case Action::add_relative:
      return field + target - (place + 4);
    case Action::branch:
      return with_bits(field, 0, 26, (target - place) >> 2);
    case Action::page: {
      const uint64_t pages = (target >> 12) - (place >> 12);
      return with_bits(with_bits(field, 29, 2, pages), 5, 19, pages >> 2);
    }
    case Action::page_offset:
      return with_bits(field, 10, 12, (target & 0xfff) >> offset_scale(field));
    default:
      return field;
  }
}

}  // namespace

void apply_macho_relocations(Arch arch, Bytes relocations, Bytes symbols, Rva address,
                             std::span<uint8_t> contents) {
  const Bytes section(contents, "relocated section");
  uint64_t addend = 0;
  for (Cursor cursor(relocations); cursor.remaining() >= 8;) {
    const uint32_t offset = cursor.u32();
    const uint32_t word = cursor.u32();
    const uint32_t symbol = word & 0xffffff;
    const size_t width = size_t{1} << (word >> 25 & 3);
    const bool names_symbol = (word >> 27 & 1) != 0;
    const Action action = arch == Arch::x64 ? x64_action(word >> 28) : arm64_action(word >> 28);
    if (action == Action::set_addend) {
      addend = llvm::SignExtend64<24>(symbol);
      continue;
    }
    // One that names a section is already right, since no section moves.
    if (!names_symbol) continue;
    const uint64_t target = symbols.read<macho::nlist_64>(symbol * sizeof(macho::nlist_64)).n_value;
    uint64_t field = 0;
    std::memcpy(&field, section.slice(offset, width).data(), width);
    field = relocated(action, field, address.value + offset, target + std::exchange(addend, 0));
    std::memcpy(contents.data() + offset, &field, width);
  }
}

}  // namespace aotscope
