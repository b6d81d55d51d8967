#pragma once

#include <vector>

#include "art/dex_set.h"
#include "image/image.h"

// Code loads a method, a class or a string from a slot in .bss, which the runtime fills on first
// use, or, if the boot image has it, from a table of offsets into that image. From OAT 131 each dex
// record maps indices to .bss slots. An entry of such a map is one index with its slot, and in the
// bits that the index leaves free, a mask of the indices just below that have the slots before it.

namespace aotscope::art {

class BssSlots {
 public:
  struct Slot {
    Rva address;
    BssKind kind;
    uint32_t dex_file;
    uint32_t index;
  };

  BssSlots(const OatFile& oat, const DexSet& dex_files, Diagnostics& diagnostics,
           std::string_view path);

  // Those that the maps name, by address.
  const std::vector<Slot>& slots() const { return slots_; }
  bool is_inside(Rva address) const { return bss_.holds(address); }
  Target target_at(Rva address) const;

 private:
  struct Range {
    Rva start;
    uint64_t size = 0;

    bool holds(Rva address) const { return address.within(start, size); }
  };

  Range range_of(std::string_view symbol) const;
  void read_map(uint32_t dex_file, const dex::DexFile& file, BssMap map);
  void spell(const Slot& slot, Text& out) const;

  const OatFile& oat_;
  const DexSet& dex_files_;
  Range bss_;
  Rva first_root_;
  Range image_table_;
  Rva first_app_image_entry_{UINT64_MAX};
  std::vector<Slot> slots_;
  Lazy<NameCache> slot_names_;
  Lazy<NameCache> image_names_;
};

}  // namespace aotscope::art
