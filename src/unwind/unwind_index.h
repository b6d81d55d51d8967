#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/address.h"
#include "base/bytes.h"
#include "isa/cpu.h"

namespace aotscope {

class ElfFile;
class MachOFile;
class PeFile;
struct UnwindTable;

// A range of code that the platform's own unwind table describes.
struct UnwindEntry {
  Rva start;
  uint64_t size = 0;        // in a Mach-O file, perhaps with the padding that follows
  std::optional<Rva> lsda;  // ELF and Mach-O: the language-specific data area
  uint64_t handle = 0;      // the table's own

  Rva end() const { return start + size; }
};

// A linked file's .eh_frame, __unwind_info or .pdata, which is empty if the file has none. Safe to
// query from many threads.
class UnwindIndex {
 public:
  virtual ~UnwindIndex() = default;

  // Nearly or wholly in order of address.
  virtual void for_each(const std::function<void(const UnwindEntry&)>& visit) const = 0;
  virtual std::optional<UnwindEntry> find(Rva address) const = 0;
  // `offset` is the code offset of the entry's start.
  virtual void append_rules(const UnwindEntry& entry, uint32_t offset, UnwindTable& out) const = 0;
};

// `file` must outlive the result.
std::unique_ptr<UnwindIndex> make_unwind_index(const ElfFile& file, const Cpu& cpu);
std::unique_ptr<UnwindIndex> make_unwind_index(const MachOFile& file, const Cpu& cpu);
std::unique_ptr<UnwindIndex> make_unwind_index(const PeFile& file, const Cpu& cpu);
std::unique_ptr<UnwindIndex> make_debug_frame_index(Bytes section, const Cpu& cpu);

}  // namespace aotscope
