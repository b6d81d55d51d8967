#pragma once

#include <cstdint>
#include <optional>

#include "base/lazy.h"
#include "clr/gcinfo/gc_info.h"
#include "clr/native_format.h"
#include "nativeaot/executable.h"
#include "nativeaot/module_header.h"
#include "nativeaot/rehydrate.h"

namespace aotscope::nativeaot {

// The compiler's tables hold no addresses, but indices into one of these: an array of 32-bit
// offsets, each from itself to a method, a MethodTable or a piece of data.
class ReferenceTable {
 public:
  ReferenceTable(Bytes entries, Rva address) : entries_(entries), address_(address) {}

  // Reads an index, and returns where its entry leads.
  Rva read(Cursor& cursor) const {
    const uint64_t at = uint64_t{4} * clr::read_native_unsigned(cursor);
    return address_ + at + entries_.i32(at);
  }

 private:
  Bytes entries_;
  Rva address_;
};

// A program's managed data, as its runtime sees that once it has started.
class Module {
 public:
  // `executable` must outlive this.
  Module(const Executable& executable, Rva header_address);

  const Executable& executable() const { return executable_; }
  const ModuleHeader& header() const { return header_; }
  const Release& release() const { return header_.release(); }
  const clr::GcInfoFormat& gc_info_format() const { return gc_info_format_; }
  Arch arch() const { return gc_info_format_.arch; }

  // Empty if there is no such section.
  Bytes section_bytes(SectionId id) const;
  clr::NativeHashtable hash_table(SectionId id) const;
  ReferenceTable references(SectionId id = SectionId::references) const;

  // These read the rehydrated data as well as the file.
  Bytes try_from(Rva address) const;
  Bytes from(Rva address, const char* label) const;
  std::optional<Rva> pointer_at(Rva field) const;
  // Follows a 32-bit offset from its own address.
  Rva relative_at(Rva field) const { return field + from(field, "relative pointer").i32(0); }
  // The start of the segment or the rehydrated data that holds `address`.
  Rva piece_start(Rva address) const;

  // Empty if the program was built without dehydration.
  const HydratedData& hydrated() const;

 private:
  Bytes try_hydrated(Rva address) const;

  const Executable& executable_;
  ModuleHeader header_;
  clr::GcInfoFormat gc_info_format_;
  Lazy<HydratedData> hydrated_;
};

}  // namespace aotscope::nativeaot
