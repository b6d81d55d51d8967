#include "unwind/dwarf_cfi.h"

#include <algorithm>

#include <llvm/BinaryFormat/Dwarf.h>

#include "base/error.h"
#include "base/leb128.h"
#include "unwind/cfi_program.h"

namespace aotscope {
namespace {

using namespace llvm::dwarf;
using Flavor = CallFrameInfo::Flavor;
using Section = CallFrameInfo::Section;

// An encoding's low four bits give a number's form, and the next three what it is relative to.
constexpr uint8_t form_bits = 0x0f;
constexpr uint8_t base_bits = 0x70;

uint64_t read_number(Cursor& in, uint8_t encoding, unsigned pointer_size) {
  switch (encoding & form_bits) {
    case DW_EH_PE_absptr:
      return in.pointer(pointer_size);
    case DW_EH_PE_uleb128:
      return read_uleb128(in);
    case DW_EH_PE_udata2:
      return in.u16();
    case DW_EH_PE_udata4:
      return in.u32();
    case DW_EH_PE_sleb128:
      return read_sleb128(in);
    case DW_EH_PE_sdata2:
      return in.read<int16_t>();
    case DW_EH_PE_sdata4:
      return in.i32();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return in.u64();
    default:
      in.fail(format("unknown pointer encoding {:#x}", encoding));
  }
}

// The positions of `in` count from the start of the section. A zero stays null in any encoding.
Rva read_address(Cursor& in, uint8_t encoding, Rva section, unsigned pointer_size) {
  const Rva field = section + in.position();
  const uint64_t number = read_number(in, encoding, pointer_size);
  if (number == 0) return {};
  const uint64_t mask = UINT64_MAX >> (64 - 8 * pointer_size);
  switch (encoding & base_bits) {
    case DW_EH_PE_absptr:
      return Rva(number & mask);
    case DW_EH_PE_pcrel:
      return Rva((field.value + number) & mask);
    case DW_EH_PE_datarel:
      return Rva((section.value + number) & mask);
    default:
      in.fail(format("unknown pointer encoding {:#x}", encoding));
  }
}

// .eh_frame_hdr.
struct Index {
  struct Entry {
    int32_t start;  // both from the start of the index
    int32_t fde;
  };

  Rva frames;
  std::optional<Bytes> table;  // none if the linker left it out
};

Index read_index(Section section, unsigned pointer_size) {
  Cursor in(section.bytes.named(".eh_frame_hdr"));
  if (in.u8() != 1) in.fail("unknown version");
  const uint8_t frames_encoding = in.u8();
  const uint8_t count_encoding = in.u8();
  const uint8_t table_encoding = in.u8();
  Index index{read_address(in, frames_encoding, section.address, pointer_size)};
  if (count_encoding != DW_EH_PE_omit && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    const uint64_t count = read_number(in, count_encoding, pointer_size);
    index.table = in.take(in.checked_count(count, sizeof(Index::Entry)) * sizeof(Index::Entry));
  }
  return index;
}

// The address of the last FDE that starts at or before `address`.
std::optional<Rva> search_index(Bytes table, Rva base, Rva address) {
  const auto entry = [&](size_t at) { return table.read<Index::Entry>(at * sizeof(Index::Entry)); };
  const auto wanted = static_cast<int64_t>(address - base);
  size_t low = 0;
  for (size_t high = table.size() / sizeof(Index::Entry); low < high;) {
    const size_t middle = (low + high) / 2;
    if (entry(middle).start <= wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  return base + int64_t{entry(low - 1).fde};
}

struct Cie {
  CfiParameters parameters;
  uint8_t pointer_size = 0;
  uint8_t address_encoding = DW_EH_PE_absptr;
  uint8_t lsda_encoding = DW_EH_PE_omit;
  bool has_augmentation_data = false;
};

// Reads the entries of one section, and remembers the last CIE.
class EntryReader {
 public:
  // What all entries start with.
  struct Entry {
    uint64_t position;
    Cursor body;                  // ends where the entry does
    std::optional<uint64_t> cie;  // its position, if this is an FDE
  };

  EntryReader(const Cpu& cpu, Flavor flavor, Section section)
      : cpu_(cpu), flavor_(flavor), section_(section) {}

  // None at the section's end.
  std::optional<Entry> entry_at(uint64_t position) const {
    if (position == section_.bytes.size()) return std::nullopt;
    Cursor in(section_.bytes, position);
    uint64_t length = in.u32();
    if (length == 0) return std::nullopt;
    const bool wide = length == UINT32_MAX;
    if (wide) length = in.u64();
    const uint64_t id_position = in.position();
    in.skip(length);

    Entry entry{position, Cursor(section_.bytes.slice(0, in.position()), id_position)};
    if (flavor_ == Flavor::eh_frame) {
      if (const uint32_t back = entry.body.u32()) entry.cie = id_position - back;
    } else if (const uint64_t id = entry.body.pointer(wide ? 8 : 4);
               id != (wide ? UINT64_MAX : UINT32_MAX)) {
      entry.cie = id;
    }
    return entry;
  }

  Entry fde_entry_at(uint64_t position) const {
    const std::optional<Entry> entry = entry_at(position);
    if (!entry || !entry->cie) section_.bytes.fail(position, "no FDE is here");
    return *entry;
  }

  // Leaves the entry's body at its program.
  Fde read_fde(Entry& entry) {
    if (entry.cie != cie_position_) {
      cie_ = read_cie(*entry.cie);
      cie_position_ = entry.cie;
    }
    Cursor& in = entry.body;
    Fde fde{.start = read_address(in, cie_.address_encoding, section_.address, cie_.pointer_size),
            .size = read_number(in, cie_.address_encoding, cie_.pointer_size),
            .position = entry.position};
    if (cie_.has_augmentation_data) {
      const uint64_t size = read_uleb128(in);
      Cursor data = in;
      in.skip(size);
      if (size != 0 && cie_.lsda_encoding != DW_EH_PE_omit) {
        const Rva lsda =
            read_address(data, cie_.lsda_encoding, section_.address, cie_.pointer_size);
        if (lsda) fde.lsda = lsda;
      }
    }
    return fde;
  }

  // Of the FDE that was read last.
  const CfiParameters& parameters() const { return cie_.parameters; }

 private:
  Cie read_cie(uint64_t position) const {
    std::optional<Entry> entry = entry_at(position);
    if (!entry || entry->cie) section_.bytes.fail(position, "no CIE is here");
    Cursor& in = entry->body;
    const uint8_t version = in.u8();
    if (version != 1 && version != 3 && version != 4) in.fail("unknown CIE version");
    constexpr size_t longest_augmentation = 16;
    const std::string_view augmentation = in.rest().clipped(0, longest_augmentation).c_string(0);
    in.skip(augmentation.size() + 1);

    Cie cie{.pointer_size = cpu_.pointer_size};
    if (version == 4) {
      cie.pointer_size = in.u8();
      if ((cie.pointer_size != 4 && cie.pointer_size != 8) || in.u8() != 0) {
        in.fail("unknown form of address");
      }
    }
    cie.parameters.code_alignment = read_uleb128(in);
    cie.parameters.data_alignment = read_sleb128(in);
    cie.parameters.return_address_column = version == 1 ? in.u8() : read_uleb128(in);
    if (!augmentation.empty()) {
      if (augmentation[0] != 'z') in.fail("unknown augmentation");
      read_augmentation(augmentation.substr(1), Cursor(in.take(read_uleb128(in))), cie);
    }
    cie.parameters.initial_program = in.rest();
    return cie;
  }

  static void read_augmentation(std::string_view letters, Cursor data, Cie& cie) {
    cie.has_augmentation_data = true;
    for (const char letter : letters) {
      switch (letter) {
        case 'R':
          cie.address_encoding = data.u8();
          break;
        case 'L':
          cie.lsda_encoding = data.u8();
          break;
        case 'P':
          read_number(data, data.u8(), cie.pointer_size);
          break;
        case 'S':
          cie.parameters.signal_frame = true;
          break;
        case 'B':  // return addresses are signed with arm64's other key
        case 'G':
          break;  // the frame has memory tags
        default:
          data.fail("unknown augmentation");
      }
    }
  }

  const Cpu& cpu_;
  Flavor flavor_;
  Section section_;
  std::optional<uint64_t> cie_position_;
  Cie cie_;
};

}  // namespace

CallFrameInfo::CallFrameInfo(const Cpu& cpu, Flavor flavor, Section frames, Section index)
    : cpu_(cpu), flavor_(flavor), frames_(frames), index_(index) {
  frames_.bytes = frames.bytes.named(flavor == Flavor::eh_frame ? ".eh_frame" : ".debug_frame");
}

Rva CallFrameInfo::eh_frame_address(const Cpu& cpu, Section index) {
  return read_index(index, cpu.pointer_size).frames;
}

void CallFrameInfo::for_each_fde(const std::function<void(const Fde&)>& visit) const {
  EntryReader reader(cpu_, flavor_, frames_);
  for (auto entry = reader.entry_at(0); entry;
       entry = reader.entry_at(entry->body.bytes().size())) {
    if (entry->cie) visit(reader.read_fde(*entry));
  }
}

Fde CallFrameInfo::fde_at(uint64_t position) const {
  EntryReader reader(cpu_, flavor_, frames_);
  auto entry = reader.fde_entry_at(position);
  return reader.read_fde(entry);
}

std::optional<uint64_t> CallFrameInfo::search_sorted_entries(Rva address) const {
  const std::vector<IndexEntry>& entries = sorted_.get([&] {
    std::vector<IndexEntry> all;
    for_each_fde([&](const Fde& fde) {
      if (fde.size != 0) all.push_back({fde.start, fde.position});
    });
    std::ranges::sort(all, {}, &IndexEntry::start);
    return all;
  });
  const auto after = std::ranges::upper_bound(entries, address, {}, &IndexEntry::start);
  if (after == entries.begin()) return std::nullopt;
  return std::prev(after)->position;
}

std::optional<Fde> CallFrameInfo::find(Rva address) const {
  const std::optional<Bytes> table =
      index_.bytes.empty() ? std::nullopt : read_index(index_, cpu_.pointer_size).table;
  std::optional<uint64_t> position;
  if (!table) {
    position = search_sorted_entries(address);
  } else if (const std::optional<Rva> entry = search_index(*table, index_.address, address)) {
    position = *entry - frames_.address;
  }
  if (!position) return std::nullopt;
  const Fde fde = fde_at(*position);
  if (!address.within(fde.start, fde.size)) return std::nullopt;
  return fde;
}

void CallFrameInfo::append_rules(const Fde& fde, uint32_t offset, UnwindTable& out) const {
  if (fde.size > UINT32_MAX - offset) frames_.bytes.fail(fde.position, "a function of over 4 GiB");
  EntryReader reader(cpu_, flavor_, frames_);
  auto entry = reader.fde_entry_at(fde.position);
  reader.read_fde(entry);
  run_cfi_program(cpu_, reader.parameters(), entry.body.rest(),
                  {offset, offset + static_cast<uint32_t>(fde.size)}, out);
}

}  // namespace aotscope
