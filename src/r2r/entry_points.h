#pragma once

#include <cstdint>
#include <vector>

#include "base/large_pages.h"
#include "r2r/imports.h"
#include "r2r/runtime_functions.h"

// The runtime goes from a method to its code, through an array indexed by MethodDef row and a hash
// table keyed by the signatures of generic instances. This inverts both, so that a runtime function
// leads to its method.

namespace aotscope::r2r {

struct EntryPoint {
  enum class Kind : uint8_t {
    none,
    definition,
    instance,
    resumption_stub,  // of an async method: in neither table, but named by that method's fixups
  };

  uint32_t function = 0;
  uint32_t module = 0;
  uint32_t token = 0;
  uint32_t signature = 0;    // an offset in the instance table
  uint32_t fixups = 0;       // an offset in its own table, or 0
  uint32_t next_sharer = 0;  // the id of another entry point with this body, or 0
  Kind kind = Kind::none;
};

class EntryPoints {
 public:
  EntryPoints(const ImageFile& file, const Modules& modules, const RuntimeFunctions& functions,
              const std::function<const Imports&()>& imports);

  // An id is the runtime function's index. Only a body's second entry point has a higher one.
  const EntryPoint& operator[](uint32_t id) const { return entries_.at(id); }
  uint32_t count() const { return count_; }

  Cursor signature_of(const EntryPoint& entry) const { return Cursor(instances_, entry.signature); }
  // Empty if the method has none.
  Bytes fixups_of(const EntryPoint& entry, uint32_t code_length) const;

 private:
  void read_definitions(size_t component);
  void read_instances(std::vector<EntryPoint>& async_methods);
  void add_resumption_stubs(const EntryPoint& method, const Imports& imports);
  void read_location(Cursor& cursor, EntryPoint& entry) const;
  void add(const EntryPoint& entry);
  // Blocks may point to the same bytes, so a small table can claim any number.
  bool is_overfull() const { return count_ > file_.input.bytes.size() / 8; }

  const ImageFile& file_;
  const Modules& modules_;
  const RuntimeFunctions& functions_;
  Bytes instances_;
  LargePageArena arena_;
  std::pmr::vector<EntryPoint> entries_;
  uint32_t count_ = 0;
};

}  // namespace aotscope::r2r
