#pragma once

#include <string>

#include "image/frame.h"
#include "image/runtime.h"
#include "unwind/code_sites.h"

// The one stack walker, for managed and native code on every system. It takes the unwind rules of
// whichever image holds the code. Where there are none it guesses, and where the runtime has left
// a transition record it trusts that over any guess, so native code never costs a managed frame.

namespace aotscope {

struct WalkedFrame {
  const Registers& registers;
  const CodeSite& site;
  FoundBy found_by;
  ProcessAddress caller_sp;  // 0 unless this frame's own rules gave it
  bool threw;                // an exception has left it
};

class FrameVisitor {
 public:
  virtual ~FrameVisitor() = default;

  virtual void visit(const WalkedFrame& frame) = 0;
  // Comes before the frame that it leads back to.
  virtual void visit(const TransitionRecord& record) = 0;
};

// Visits at most `most_frames` frames, innermost first. `thread` may be null. Returns why the walk
// ended before the outermost frame, or nothing if it did not.
std::string walk_stack(CodeSites& sites, const Registers& start, const ManagedThread* thread,
                       size_t most_frames, FrameVisitor& visitor);

}  // namespace aotscope
