#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "coreclr/layout.h"

// From .NET 9 on, the runtime exports DotNetRuntimeContractDescriptor. That points to a JSON text,
// with the offsets of fields and the values of constants, and to a table with the addresses of
// variables, which the text refers to by index. Each version describes more than the one before.

namespace aotscope::coreclr {

class Descriptor {
 public:
  // How to read the runtime's data, from a process or from its file.
  struct Source {
    std::function<Bytes(ProcessAddress, uint64_t size)> bytes;
    std::function<ProcessAddress(ProcessAddress field)> pointer;
  };

  // Throws if a part of it is missing or damaged.
  Descriptor(ProcessAddress address, const Source& source);

  // Of the runtime. It may be newer than any that is known.
  unsigned major() const { return major_; }
  // Overwrites what the descriptor names.
  void apply(Layout& layout, Globals& globals) const;

 private:
  void parse(Bytes text, const std::function<ProcessAddress(uint64_t index)>& variable);

  unsigned major_ = 0;
  // "Type.Field", "Type.!" for a size, or the name of a constant or a variable.
  std::map<std::string, uint64_t, std::less<>> values_;
};

}  // namespace aotscope::coreclr
