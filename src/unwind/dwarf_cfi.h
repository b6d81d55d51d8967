#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "base/lazy.h"
#include "isa/cpu.h"

// DWARF call frame information is a list of entries. A frame description entry (FDE) covers one
// function and holds a program whose steps change the unwind rules as the code advances. It points
// back to a common information entry (CIE), which has the first steps and says how the FDE's
// addresses are encoded. .eh_frame is the loaded form, and .eh_frame_hdr has its FDEs sorted by
// address; .debug_frame is nearly the same, without an index.
//
// LLVM's reader parses a whole section before it answers, which takes far longer than one stack
// walk, and it needs the section's size, which a dump's memory does not tell.

namespace aotscope {

struct UnwindTable;

// A frame description entry.
struct Fde {
  Rva start;
  uint64_t size = 0;
  std::optional<Rva> lsda;  // the language-specific data area
  uint64_t position = 0;    // of the entry in its section
};

// Making one reads nothing. Safe to query from many threads.
class CallFrameInfo {
 public:
  enum class Flavor { eh_frame, debug_frame };

  struct Section {
    Bytes bytes;
    Rva address;
  };

  // .eh_frame may run on past its terminator. `index` is .eh_frame_hdr, if there is one.
  CallFrameInfo(const Cpu& cpu, Flavor flavor, Section frames, Section index = {});

  // Where .eh_frame is, for an image without section headers.
  static Rva eh_frame_address(const Cpu& cpu, Section index);

  // In the order of the section.
  void for_each_fde(const std::function<void(const Fde&)>& visit) const;
  // The entry that covers an address. Without an index, the first call sorts all the entries.
  std::optional<Fde> find(Rva address) const;
  // The entry at a position, as Mach-O's compact unwind table names one.
  Fde fde_at(uint64_t position) const;

  // Appends the rules of an entry whose code starts at the code offset `offset`.
  void append_rules(const Fde& fde, uint32_t offset, UnwindTable& out) const;

 private:
  struct IndexEntry {
    Rva start;
    uint64_t position;
  };

  std::optional<uint64_t> search_sorted_entries(Rva address) const;

  const Cpu& cpu_;
  Flavor flavor_;
  Section frames_;
  Section index_;
  Lazy<std::vector<IndexEntry>> sorted_;
};

}  // namespace aotscope
