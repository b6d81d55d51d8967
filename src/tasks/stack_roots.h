#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "image/live_query.h"
#include "tasks/stack.h"
#include "unwind/walker.h"

// A funclet is a catch, finally, fault or filter that runs as a function of its own but works on
// its parent's frame. On the stack it is followed by the runtime's dispatcher, the frames that
// threw, and then its parent. While a filter runs, those frames may yet go on, and all report their
// roots. Under any other funclet only the dispatcher lives, and the funclet reports for its parent.

namespace aotscope {

// The main body, funclet or cold part that a site of managed code is in.
CodePart part_at(const CodeSite& site);
// Empty outside a funclet. "funclet" if the clauses do not tell its kind.
std::string_view funclet_kind(const CodeSite& site, const CodePart& part);

// Which generic instance a frame of shared code runs.
struct GenericsContext {
  TypeHandle type;
  MethodHandle method;

  auto operator<=>(const GenericsContext&) const = default;
};

// Reads what GC info says about the managed frames of a walk.
class GcFrames {
 public:
  explicit GcFrames(const Debuggee& debuggee) : debuggee_(debuggee) {}

  void start_thread() { parent_.reset(); }
  // Appends the roots of a thread's next managed frame, without their types or names.
  void add_roots(const WalkedFrame& frame, std::vector<Root>& out);
  // An object in a running process may have moved since the stack was copied.
  GenericsContext generics_context(const WalkedFrame& frame, bool objects_stand_still);

 private:
  struct SiteInfo {
    GcHeader header;
    LiveTable::Pointer live;  // null if the method has no GC info
    std::string_view funclet;
    std::optional<bool> is_dispatcher;
    bool in_prolog = false;  // no slot has its value yet
  };

  // The frame that a running funclet belongs to.
  struct Parent {
    ProcessAddress method;
    std::optional<uint64_t> frame_pointer;

    bool operator==(const Parent&) const = default;
  };

  SiteInfo& info_for(const CodeSite& site);
  bool is_dispatcher(const CodeSite& site);
  // The slot's address, if it has one, and its value.
  std::pair<ProcessAddress, ProcessAddress> read(Location location, const WalkedFrame& frame,
                                                 const GcHeader& header) const;

  const Debuggee& debuggee_;
  std::vector<std::unique_ptr<SiteInfo>> sites_;
  std::optional<Parent> parent_;
  bool in_dispatcher_ = false;  // no frame that threw has been met since the funclet
  GcMap map_;
};

}  // namespace aotscope
