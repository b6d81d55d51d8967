#pragma once

#include <optional>

#include "image/frame.h"
#include "unwind/apply_rules.h"
#include "unwind/code_sites.h"

namespace aotscope {

struct Caller {
  Registers registers;
  FoundBy found_by = FoundBy::table;
};

// Looks for the caller of a frame that has no usable unwind rules.
class CallerGuesser {
 public:
  CallerGuesser(CodeSites& sites, StackReader& stack)
      : sites_(sites), stack_(stack), cpu_(*sites.process().cpu) {}

  // If `limit` is set, a transition record leads to the managed frame there, and the guess stays
  // below it.
  std::optional<Caller> guess(const Registers& frame, const CodeSite& site, ProcessAddress limit);

 private:
  // How much speaks for a word's being a return address.
  enum class Evidence { none, in_module, in_code, follows_call };

  std::optional<Registers> as_leaf(const Registers& frame, const CodeSite& site);
  std::optional<Registers> by_frame_pointer(const Registers& frame, ProcessAddress limit);
  std::optional<Registers> by_scan(const Registers& frame, ProcessAddress limit);
  std::optional<uint64_t> frame_pointer_before(ProcessAddress slot, const Registers& frame);
  bool leads_further(const Registers& candidate);
  void place_stack_pointer(Registers& caller);
  Evidence evidence_for(ProcessAddress return_address) const;

  CodeSites& sites_;
  StackReader& stack_;
  const Cpu& cpu_;
};

}  // namespace aotscope
