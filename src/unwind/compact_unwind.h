#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/address.h"
#include "base/bytes.h"
#include "isa/cpu.h"

// Mach-O's __unwind_info gives each function a 32-bit encoding: one of a few standard frames, or
// the position of an FDE. An index lists pages; a page lists functions by address, often with a
// byte that picks the encoding from a shared list. A function ends where the next one starts. A
// third table has the language-specific data areas. LLVM 19 has a reader only inside llvm-objdump.

namespace aotscope {

struct UnwindTable;

struct CompactUnwindEntry {
  Rva start;
  uint64_t size = 0;
  uint32_t encoding = 0;
  std::optional<Rva> lsda;
};

// Making one reads nothing.
class CompactUnwindTable {
 public:
  CompactUnwindTable(Arch arch, Bytes section)
      : arch_(arch), section_(section.named("compact unwind table")) {}

  // In order of address.
  void for_each(const std::function<void(const CompactUnwindEntry&)>& visit) const;
  std::optional<CompactUnwindEntry> find(Rva address) const;
  // Where in __eh_frame the rules are, if the encoding does not hold them itself.
  std::optional<uint32_t> fde_position(uint32_t encoding) const;

 private:
  class Page;

  Bytes index() const;

  Arch arch_;
  Bytes section_;
};

// An encoding describes a finished frame, so prologs and epilogs get no rules. Nor does x64 code,
// which .NET always describes with an FDE.
void append_compact_rules(Arch arch, uint32_t encoding, Bytes code, uint32_t offset,
                          UnwindTable& out);

}  // namespace aotscope
