#pragma once

#include <string>

#include "coreclr/layout.h"
#include "image/resolver.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope::coreclr {

// One process's CoreCLR: what every reader of its structures needs.
struct Instance {
  const Process& process;
  const Modules& modules;
  const Memory& memory;
  Environment environment;
  Layout layout;
  Globals globals;
  std::string file_name;  // of the library or the single-file program that holds the runtime
  std::string version;    // "10.0.12", or "10" if no more is known

  const Cpu& cpu() const { return *process.cpu; }

  // The pointer at `field`. Null if the field's address is null, or its memory is absent.
  ProcessAddress pointer_or_null(ProcessAddress field) const {
    return ProcessAddress(field ? memory.try_get<uint64_t>(field).value_or(0) : 0);
  }
  // As much of a zero-terminated text as is present, as UTF-8.
  std::string utf8_at(ProcessAddress text) const;
  std::string utf16_at(ProcessAddress text) const;
};

}  // namespace aotscope::coreclr
