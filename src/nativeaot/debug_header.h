#pragma once

#include <cstdint>
#include <optional>

#include "process/modules.h"

namespace aotscope::nativeaot {

// What a running program says about its own structures, for debuggers.
struct DebugHeader {
  ProcessAddress thread_store;  // which starts with a pointer to the first thread
  ProcessAddress crash_record;  // JSON; 0 from .NET 11 on
  // Offsets in a thread.
  uint64_t next_thread = 0;
  uint64_t os_id = 0;
  uint64_t exception_info = 0;

  // Nothing if the module exports neither form. Throws if the dump lacks what it leads to.
  static std::optional<DebugHeader> read(const Modules& modules, const aotscope::Module& module);
};

}  // namespace aotscope::nativeaot
