#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/name_cache.h"
#include "image/image.h"
#include "nativeaot/types.h"

namespace aotscope::nativeaot {

// What the data that managed code refers to stands for: MethodTables, objects that the compiler
// made ahead of time ("frozen"), statics and interface dispatch cells. Making one lists them all;
// each name is spelled on first use.
class DataNames {
 public:
  enum class Kind : uint8_t {
    type,
    string,
    object,
    static_field,
    statics,
    gc_statics,
    thread_statics,
    dispatch_cell,
  };

  struct Entry {
    Rva address;
    Rva type;
    uint32_t detail = 0;  // a field's metadata, or a cell's slot
    Kind kind = Kind::type;
  };

  // The first three must outlive this. A damaged table is reported and left out.
  DataNames(const Module& module, const Metadata& metadata, const Types& types,
            const std::string& path, Diagnostics& diagnostics);

  // By address.
  std::span<const Entry> entries() const { return entries_; }
  Target target_at(Rva address) const;
  // A frozen string's characters.
  Bytes utf16_of(const Entry& string) const;

 private:
  void spell(const Entry& entry, Text& out) const;

  const Module& module_;
  const Metadata& metadata_;
  const Types& types_;
  std::vector<Entry> entries_;
  NameCache names_;
};

}  // namespace aotscope::nativeaot
