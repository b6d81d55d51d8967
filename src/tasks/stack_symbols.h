#pragma once

#include <future>
#include <map>
#include <string>
#include <vector>

#include "tasks/stack.h"
#include "unwind/code_sites.h"

namespace aotscope {

// Runs a step that reads a process. Memory that a small dump lacks only leaves its answer unknown,
// while damage is reported.
template <typename Step>
void attempt_in_dump(const Debuggee& debuggee, Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::damaged) {
      debuggee.diagnostics().damage(debuggee.process().path, error);
    }
  }
}

// Inflating the DWARF of a library such as libc takes longer than all else, so that starts on
// another thread as soon as a walk meets the library.
class NativeLinesReader {
 public:
  explicit NativeLinesReader(const Debuggee& debuggee) : debuggee_(debuggee) {}

  void read_ahead(const CodeSite& site);

 private:
  const Debuggee& debuggee_;
  std::map<const Image*, std::future<void>> readers_;
};

// Fills in all that can be told of a site: its module, name, offsets and source.
void describe_site(const Debuggee& debuggee, const CodeSite& site, FrameSymbol& out);

// The named arguments and locals that live at a site, with locations spelled as GC slots are.
std::vector<Variable> variables_at(const CodeSite& site);

}  // namespace aotscope
