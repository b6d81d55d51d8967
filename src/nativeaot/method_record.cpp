#include "nativeaot/method_record.h"

#include "base/error.h"
#include "clr/native_format.h"

namespace aotscope::nativeaot {

bool MethodRecord::is_valid(uint8_t flags) { return flags < 0x20 && (flags & kind_mask) != 3; }

MethodRecord::MethodRecord(const Executable& executable, Rva address)
    : executable_(executable),
      address_(address),
      bytes_(executable.memory().try_from(address).named("method record")) {
  if (!address) throw_damaged("the unwind entry leads to no method record");
  flags_ = bytes_.u8(0);
}

// An RVA in a PE file, and elsewhere an offset from itself.
Rva MethodRecord::read_pointer(Bytes bytes, Rva address, uint64_t at) const {
  return executable_.as<PeFile>() ? Rva(bytes.u32(at)) : address + at + bytes.i32(at);
}

std::vector<MethodRecord::RawClause> MethodRecord::clauses() const {
  // The runtime runs a finally only when an exception passes, so it does not tell one from a fault.
  constexpr Clause::Kind kinds[] = {Clause::Kind::typed_catch, Clause::Kind::finally,
                                    Clause::Kind::filter};
  std::vector<RawClause> found;
  if (!has_clauses()) return found;
  const Rva table = read_pointer(bytes_, address_, clauses_at());
  Cursor cursor(executable_.memory().from(table, "exception clauses"));
  for (uint32_t left = cursor.checked_count(clr::read_native_unsigned(cursor), 3); left > 0;
       --left) {
    const uint32_t start = clr::read_native_unsigned(cursor);
    const uint32_t length_and_kind = clr::read_native_unsigned(cursor);
    if (length_and_kind % 4 >= std::size(kinds)) cursor.fail("unknown kind of clause");
    RawClause clause{kinds[length_and_kind % 4],
                     {start, start + length_and_kind / 4},
                     clr::read_native_unsigned(cursor)};
    if (clause.kind == Clause::Kind::typed_catch) {
      clause.caught_type = read_pointer(cursor.bytes(), table, cursor.position());
      cursor.skip(4);
    } else if (clause.kind == Clause::Kind::filter) {
      clause.filter_start = clr::read_native_unsigned(cursor);
    }
    // An empty clause only separates two try blocks that cover the same code.
    if (clause.handler_start != 0) found.push_back(clause);
  }
  return found;
}

std::optional<Rva> MethodRecord::unboxing_target() const {
  constexpr uint8_t has_unboxing_target = 1;
  if ((flags_ & associated_data_flag) == 0) return std::nullopt;
  const Rva address = read_pointer(bytes_, address_, 1);
  const Bytes data = executable_.memory().from(address, "a method's associated data");
  if ((data.u8(0) & has_unboxing_target) == 0) return std::nullopt;
  return address + 1 + data.i32(1);
}

}  // namespace aotscope::nativeaot
