#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "image/method_tables.h"
#include "isa/cpu.h"

// What the JIT tells a debugger about a method, whether it ran ahead of time or not: bounds, which
// map code to IL, and where each variable lives. A header of nibble-coded sizes precedes the two.

namespace aotscope::clr {

class Metadata;

class DebugInfo {
 public:
  // `info` starts at the sizes. The layout goes by the runtime's ReadyToRun major version.
  DebugInfo(Bytes info, unsigned r2r_version);

  void read_bounds(std::vector<Bound>& out) const;
  // Every variable but the hidden ones comes out as an argument, by its IL number: tell the locals
  // from them with name_variables.
  void read_variables(const Cpu& cpu, std::vector<Variable>& out) const;

 private:
  Bytes bounds_;
  Bytes variables_;
  unsigned version_;
};

// Names the arguments of a MethodDef or MemberRef, and renumbers the variables after them as
// locals.
void name_variables(const Metadata& metadata, uint32_t method_token,
                    std::vector<Variable>& variables);

}  // namespace aotscope::clr
