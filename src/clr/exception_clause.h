#pragma once

#include <cstdint>
#include <optional>

#include "image/method_tables.h"

namespace aotscope::clr {

// An exception clause of compiled code, as ReadyToRun stores it. The JIT's has the same fields.
struct StoredClause {
  enum Flag : uint32_t { filter = 1, finally = 2, fault = 4 };

  uint32_t flags;
  OffsetRange protected_range;
  OffsetRange handler;
  uint32_t type_or_filter;

  // All but the caught type. Older compilers mark each inline copy of a finally block with a clause
  // that protects nothing, which gives nothing.
  std::optional<Clause> decode() const {
    if (protected_range.start == protected_range.end) return std::nullopt;
    Clause clause{.protected_range = protected_range, .handler = handler};
    if ((flags & filter) != 0) {
      clause.kind = Clause::Kind::filter;
      clause.filter_start = type_or_filter;
    } else if ((flags & (finally | fault)) != 0) {
      clause.kind = (flags & fault) != 0 ? Clause::Kind::fault : Clause::Kind::finally;
    }
    return clause;
  }
};

}  // namespace aotscope::clr
