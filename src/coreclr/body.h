#pragma once

#include <functional>
#include <optional>

#include "clr/gcinfo/gc_info.h"
#include "coreclr/range_map.h"
#include "image/runtime.h"

// The word before a method's JIT code points to its header, which leads to all its tables and ends
// with its runtime functions: one for the main body and one for each funclet. A ReadyToRun image
// has one table of those for all its methods, and the runtime maps each entry point that it has
// used to its MethodDesc.

namespace aotscope::coreclr {

// A main body or a funclet.
struct Function {
  ProcessAddress start;
  uint32_t size = 0;
  ProcessAddress unwind;
};

// One compiled version of a method. A table that it lacks has the address 0.
struct Body {
  ProcessAddress start;
  uint32_t size = 0;
  MethodHandle method;
  bool precompiled = false;
  ProcessAddress base;  // what runtime functions count from
  ProcessAddress functions;
  uint32_t function_count = 0;
  ProcessAddress gc_info;
  ProcessAddress debug_info;
  ProcessAddress clauses;

  Function function(const Instance& clr, uint32_t index) const;
  // Gives `decode` enough bytes for one of its tables, none of which says how long it is. A failure
  // is no damage if the dump's memory ends within them.
  void read_table(const Instance& clr, ProcessAddress address, const char* label,
                  const std::function<void(Bytes)>& decode) const;
};

clr::GcInfoFormat gc_format_of(const Instance& clr);

// Nothing if the block holds stubs and no method.
std::optional<Body> jit_body(const Instance& clr, const CodeRange& range, ProcessAddress block);
// From the process's memory alone, so without bounds and clauses.
std::optional<Body> precompiled_body(const Instance& clr, const CodeRange& range,
                                     ProcessAddress address);

}  // namespace aotscope::coreclr
