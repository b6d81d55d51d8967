#include "nativeaot/fragments.h"

#include <llvm/BinaryFormat/ELF.h>

#include "base/error.h"
#include "nativeaot/method_record.h"
#include "unwind/compact_unwind.h"
#include "unwind/dwarf_cfi.h"

namespace aotscope::nativeaot {
namespace {

class ElfFragments final : public FragmentTable {
 public:
  ElfFragments(const Module& module, const ElfFile& file) : FragmentTable(module), file_(file) {}

  void for_each(const std::function<void(const Fragment&)>& visit) const override {
    frames().for_each_fde([&](const Fde& fde) {
      if (const std::optional<Fragment> fragment = fragment_of(fde)) visit(*fragment);
    });
  }

  std::optional<Fragment> find(Rva address) const override {
    const std::optional<Fde> fde = frames().find(address);
    return fde ? fragment_of(*fde) : std::nullopt;
  }

  void append_rules(const Fragment& fragment, uint32_t offset, UnwindTable& out) const override {
    frames().append_rules(frames().fde_at(fragment.entry), offset, out);
  }

 private:
  std::optional<Fragment> fragment_of(const Fde& fde) const {
    if (!fde.lsda || !is_managed(fde.start, *fde.lsda)) return std::nullopt;
    return Fragment{fde.start, fde.size, *fde.lsda, fde.position};
  }

  const CallFrameInfo& frames() const {
    return *frames_.get([&] {
      const Cpu& cpu = cpu_of(module_.arch());
      CallFrameInfo::Section index;
      if (const auto* header = file_.program_header(llvm::ELF::PT_GNU_EH_FRAME)) {
        index = {header->bytes, header->address};
      }
      CallFrameInfo::Section entries;
      if (const auto* section = file_.section(".eh_frame")) {
        entries = {section->bytes, section->address};
      } else {
        entries.address = CallFrameInfo::eh_frame_address(cpu, index);
        entries.bytes = file_.memory().from(entries.address, ".eh_frame");
      }
      return std::make_unique<CallFrameInfo>(cpu, CallFrameInfo::Flavor::eh_frame, entries, index);
    });
  }

  const ElfFile& file_;
  Lazy<std::unique_ptr<CallFrameInfo>> frames_;
};

CallFrameInfo::Section contents_of(const MachOFile& file, std::string_view name) {
  const MachOFile::Section* section = file.section(name);
  if (section == nullptr) return {};
  return {section->bytes, section->address};
}

// An entry is a compact encoding, or else it names an FDE.
class MachOFragments final : public FragmentTable {
 public:
  MachOFragments(const Module& module, const MachOFile& file)
      : FragmentTable(module),
        table_(module.arch(), contents_of(file, "__unwind_info").bytes),
        frames_(cpu_of(module.arch()), CallFrameInfo::Flavor::eh_frame,
                contents_of(file, "__eh_frame")) {}

  void for_each(const std::function<void(const Fragment&)>& visit) const override {
    table_.for_each([&](const CompactUnwindEntry& entry) {
      if (const std::optional<Fragment> fragment = fragment_of(entry)) visit(*fragment);
    });
  }

  std::optional<Fragment> find(Rva address) const override {
    const std::optional<CompactUnwindEntry> entry = table_.find(address);
    return entry ? fragment_of(*entry) : std::nullopt;
  }

  void append_rules(const Fragment& fragment, uint32_t offset, UnwindTable& out) const override {
    const auto encoding = static_cast<uint32_t>(fragment.entry);
    if (const std::optional<Fde> fde = fde_of(fragment.start, encoding)) {
      frames_.append_rules(*fde, offset, out);
    } else {
      const Bytes code = module_.executable().memory().slice(fragment.start, fragment.size, "code");
      append_compact_rules(module_.arch(), encoding, code, offset, out);
    }
  }

 private:
  std::optional<Fde> fde_of(Rva start, uint32_t encoding) const {
    const std::optional<uint32_t> position = table_.fde_position(encoding);
    if (!position) return std::nullopt;
    // A position too large for the encoding is stored as 0.
    return *position != 0 ? frames_.fde_at(*position) : frames_.find(start);
  }

  std::optional<Fragment> fragment_of(const CompactUnwindEntry& entry) const {
    const std::optional<Fde> fde = fde_of(entry.start, entry.encoding);
    const std::optional<Rva> record = fde ? fde->lsda : entry.lsda;
    if (!record || !is_managed(entry.start, *record)) return std::nullopt;
    return Fragment{entry.start, fde ? fde->size : entry.size, *record, entry.encoding};
  }

  CompactUnwindTable table_;
  CallFrameInfo frames_;
};

}  // namespace

std::optional<Fragment> FragmentTable::body_of(const Fragment& funclet) const {
  return find(funclet.start - MethodRecord(module_.executable(), funclet.record).funclet_offset());
}

void FragmentTable::append_layout(const Fragment& fragment, uint32_t offset,
                                  MethodLayout& out) const {
  out.parts.push_back({{offset, static_cast<uint32_t>(offset + fragment.size)},
                       offset == 0 ? CodePart::Kind::main : CodePart::Kind::funclet});
}

bool FragmentTable::is_managed(Rva start, Rva record) const {
  if (code_) return code_->contains(start);
  // Without section headers: C++'s tables start with 0xff.
  const Bytes bytes = module_.executable().memory().try_from(record);
  return !bytes.empty() && MethodRecord::is_valid(bytes.u8(0));
}

std::unique_ptr<FragmentTable> make_elf_fragments(const Module& module, const ElfFile& file) {
  return std::make_unique<ElfFragments>(module, file);
}

std::unique_ptr<FragmentTable> make_macho_fragments(const Module& module, const MachOFile& file) {
  return std::make_unique<MachOFragments>(module, file);
}

}  // namespace aotscope::nativeaot
