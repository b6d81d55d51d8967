#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "image/method_tables.h"
#include "nativeaot/executable.h"

// The unwind entry of each managed body and funclet leads to a record. A flag byte says which of
// the two it is. A body's record goes on with pointers to its optional parts, then its GC info.

namespace aotscope::nativeaot {

class MethodRecord {
 public:
  struct RawClause {
    Clause::Kind kind;
    OffsetRange protected_range;
    uint32_t handler_start = 0;  // the handler is the funclet that starts there
    uint32_t filter_start = 0;
    Rva caught_type;
  };

  // Whether a record may start with this byte.
  static bool is_valid(uint8_t flags);
  // Throws if `address` is 0.
  MethodRecord(const Executable& executable, Rva address);

  bool is_body() const { return (flags_ & kind_mask) == 0; }
  bool has_clauses() const { return (flags_ & clauses_flag) != 0; }
  // How far into its method a funclet starts. A PE file does not record that.
  uint32_t funclet_offset() const { return bytes_.u32(5); }

  // The rest are for a body.
  Bytes gc_info() const { return bytes_.from(clauses_at() + (has_clauses() ? 4 : 0)); }
  std::vector<RawClause> clauses() const;
  // If this is a stub that unboxes a generic struct, the method that it calls.
  std::optional<Rva> unboxing_target() const;

 private:
  enum : uint8_t { kind_mask = 3, clauses_flag = 4, associated_data_flag = 0x10 };

  uint64_t clauses_at() const { return (flags_ & associated_data_flag) != 0 ? 5 : 1; }
  Rva read_pointer(Bytes bytes, Rva address, uint64_t at) const;

  const Executable& executable_;
  Rva address_;
  Bytes bytes_;
  uint8_t flags_ = 0;
};

}  // namespace aotscope::nativeaot
