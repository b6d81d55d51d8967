#include "unwind/unwind_index.h"

#include <llvm/BinaryFormat/ELF.h>

#include "container/elf.h"
#include "container/macho.h"
#include "container/pe.h"
#include "unwind/compact_unwind.h"
#include "unwind/dwarf_cfi.h"
#include "unwind/windows_unwind.h"

namespace aotscope {
namespace {

using Visit = std::function<void(const UnwindEntry&)>;

CallFrameInfo eh_frame_of(const ElfFile& file, const Cpu& cpu) {
  CallFrameInfo::Section index;
  if (const auto* header = file.program_header(llvm::ELF::PT_GNU_EH_FRAME)) {
    index = {header->bytes, header->address};
  }
  CallFrameInfo::Section entries;
  if (const auto* section = file.section(".eh_frame")) {
    entries = {section->bytes, section->address};
  } else if (!index.bytes.empty()) {
    entries.address = CallFrameInfo::eh_frame_address(cpu, index);
    entries.bytes = file.memory().from(entries.address, ".eh_frame");
  }
  // A debug file has the headers of both, but the bytes of neither.
  if (entries.bytes.empty()) index = {};
  return {cpu, CallFrameInfo::Flavor::eh_frame, entries, index};
}

class ElfIndex final : public UnwindIndex {
 public:
  ElfIndex(const ElfFile& file, const Cpu& cpu) : frames_(eh_frame_of(file, cpu)) {}
  ElfIndex(Bytes debug_frame, const Cpu& cpu)
      : frames_(cpu, CallFrameInfo::Flavor::debug_frame, {debug_frame}) {}

  void for_each(const Visit& visit) const override {
    frames_.for_each_fde([&](const Fde& fde) { visit(entry_of(fde)); });
  }

  std::optional<UnwindEntry> find(Rva address) const override {
    const std::optional<Fde> fde = frames_.find(address);
    return fde ? std::optional(entry_of(*fde)) : std::nullopt;
  }

  void append_rules(const UnwindEntry& entry, uint32_t offset, UnwindTable& out) const override {
    frames_.append_rules(frames_.fde_at(entry.handle), offset, out);
  }

 private:
  static UnwindEntry entry_of(const Fde& fde) {
    return {fde.start, fde.size, fde.lsda, fde.position};
  }

  CallFrameInfo frames_;
};

// An entry is a compact encoding, or else it names an FDE.
class MachOIndex final : public UnwindIndex {
 public:
  MachOIndex(const MachOFile& file, const Cpu& cpu)
      : file_(file),
        arch_(cpu.arch),
        table_(cpu.arch, contents_of("__unwind_info").bytes),
        frames_(cpu, CallFrameInfo::Flavor::eh_frame, contents_of("__eh_frame")) {}

  void for_each(const Visit& visit) const override {
    table_.for_each([&](const CompactUnwindEntry& compact) { visit(entry_of(compact)); });
  }

  std::optional<UnwindEntry> find(Rva address) const override {
    const std::optional<CompactUnwindEntry> compact = table_.find(address);
    if (!compact) return std::nullopt;
    const UnwindEntry entry = entry_of(*compact);
    return address.within(entry.start, entry.size) ? std::optional(entry) : std::nullopt;
  }

  void append_rules(const UnwindEntry& entry, uint32_t offset, UnwindTable& out) const override {
    const auto encoding = static_cast<uint32_t>(entry.handle);
    if (const std::optional<Fde> fde = fde_of(entry.start, encoding)) {
      frames_.append_rules(*fde, offset, out);
    } else {
      const Bytes code = file_.memory().slice(entry.start, entry.size, "code");
      append_compact_rules(arch_, encoding, code, offset, out);
    }
  }

 private:
  CallFrameInfo::Section contents_of(std::string_view name) const {
    const MachOFile::Section* section = file_.section(name);
    if (section == nullptr) return {};
    return {section->bytes, section->address};
  }

  std::optional<Fde> fde_of(Rva start, uint32_t encoding) const {
    const std::optional<uint32_t> position = table_.fde_position(encoding);
    if (!position) return std::nullopt;
    // A position too large for the encoding is stored as 0.
    return *position != 0 ? frames_.fde_at(*position) : frames_.find(start);
  }

  UnwindEntry entry_of(const CompactUnwindEntry& compact) const {
    const std::optional<Fde> fde = fde_of(compact.start, compact.encoding);
    return {compact.start, fde ? fde->size : compact.size, fde ? fde->lsda : compact.lsda,
            compact.encoding};
  }

  const MachOFile& file_;
  Arch arch_;
  CompactUnwindTable table_;
  CallFrameInfo frames_;
};

// Each runtime function is a start, on x64 an end, and the unwind data's address or packed form.
class PeIndex final : public UnwindIndex {
 public:
  PeIndex(const PeFile& file, const Cpu& cpu)
      : memory_(file.memory()), arch_(cpu.arch), entry_size_(arch_ == Arch::x64 ? 12 : 8) {
    if (arch_ != Arch::x86) {
      entries_ = file.directory_bytes(PeFile::Directory::exceptions, "exception table");
    }
  }

  void for_each(const Visit& visit) const override {
    for (uint64_t i = 0; i < count(); ++i) visit(entry(i));
  }

  std::optional<UnwindEntry> find(Rva address) const override {
    uint64_t after = 0;
    for (uint64_t step = std::bit_floor(count()); step > 0; step /= 2) {
      if (after + step <= count() && start_of(after + step - 1) <= address) after += step;
    }
    if (after == 0) return std::nullopt;
    const UnwindEntry found = entry(after - 1);
    return address.within(found.start, found.size) ? std::optional(found) : std::nullopt;
  }

  void append_rules(const UnwindEntry& entry, uint32_t offset, UnwindTable& out) const override {
    const auto word = static_cast<uint32_t>(entry.handle);
    append_windows_rules({.arch = arch_,
                          .unwind = is_packed(word) ? Bytes() : unwind_at(Rva(word)),
                          .packed = is_packed(word) ? word : 0,
                          .code = memory_.slice(entry.start, entry.size, "code"),
                          .offset = offset,
                          .bytes_from = [this](Rva address) { return unwind_at(address); }},
                         out);
  }

 private:
  uint64_t count() const { return entries_.size() / entry_size_; }
  bool is_packed(uint32_t word) const { return arch_ != Arch::x64 && word % 4 != 0; }
  Bytes unwind_at(Rva address) const { return memory_.from(address, "unwind data"); }
  Rva start_of(uint64_t i) const {
    return Rva(entries_.u32(i * entry_size_) & (arch_ == Arch::arm ? ~1U : ~0U));
  }

  UnwindEntry entry(uint64_t i) const {
    UnwindEntry entry{.start = start_of(i)};
    const uint32_t word = entries_.u32((i + 1) * entry_size_ - 4);
    entry.handle = word;
    if (arch_ == Arch::x64) {
      entry.size = std::max(Rva(entries_.u32(i * entry_size_ + 4)), entry.start) - entry.start;
    } else if (is_packed(word)) {
      entry.size = packed_function_length(arch_, word);
    } else {
      entry.size =
          read_windows_unwind_header(arch_, unwind_at(Rva(word))).function_length.value_or(0);
    }
    return entry;
  }

  const AddressSpace& memory_;
  Arch arch_;
  uint64_t entry_size_;
  Bytes entries_;
};

}  // namespace

std::unique_ptr<UnwindIndex> make_unwind_index(const ElfFile& file, const Cpu& cpu) {
  return std::make_unique<ElfIndex>(file, cpu);
}

std::unique_ptr<UnwindIndex> make_unwind_index(const MachOFile& file, const Cpu& cpu) {
  return std::make_unique<MachOIndex>(file, cpu);
}

std::unique_ptr<UnwindIndex> make_unwind_index(const PeFile& file, const Cpu& cpu) {
  return std::make_unique<PeIndex>(file, cpu);
}

std::unique_ptr<UnwindIndex> make_debug_frame_index(Bytes section, const Cpu& cpu) {
  return std::make_unique<ElfIndex>(section, cpu);
}

}  // namespace aotscope
