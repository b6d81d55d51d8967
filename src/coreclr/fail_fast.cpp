#include "coreclr/fail_fast.h"

#include <ranges>

#include "base/limits.h"
#include "coreclr/objects.h"
#include "coreclr/threads.h"
#include "image/gc_map.h"
#include "image/image.h"

// The runtime keeps no copy of the message. Environment.FailFast ends in a P/Invoke, though, whose
// stub pins the message and then its source, such as "Assertion Failed", in slots of its frame.

namespace aotscope::coreclr {
namespace {

// The managed frame that the thread that crashed left last.
std::optional<Registers> last_managed_frame(const Instance& clr) {
  if (!clr.process.fault) return std::nullopt;
  for (const ManagedThread& thread : read_threads(clr)) {
    if (thread.os_id != clr.process.fault->thread) continue;
    for (const TransitionRecord& record : thread.records) {
      if (record.caller) return record.caller;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string fail_fast_message(const Instance& clr, const CodeSource& code_source) {
  const std::optional<Registers> frame = last_managed_frame(clr);
  const std::optional<Code> code = frame ? code_source.code_at(frame->ip) : std::nullopt;
  if (!code || !code->managed ||
      !code->image->name_of(code->method).starts_with("System.Environment.FailFast(")) {
    return {};
  }
  std::string message = "fail fast";
  const std::optional<uint64_t> frame_pointer = frame->get(clr.cpu().frame_pointer);
  GcMap map;
  if (!frame_pointer || !code->image->gc_map(code->method, map)) return message;
  for (const GcSlot& slot : std::views::reverse(map.slots)) {
    if (!slot.pinned || slot.location.base != Location::Base::fp) continue;
    const ProcessAddress address(*frame_pointer +
                                 static_cast<uint64_t>(int64_t{slot.location.value}));
    const std::optional<std::string> text =
        string_of_characters(clr, clr.pointer_or_null(address), Limits::name_length);
    if (text && !text->empty()) message += ": " + *text;
  }
  return message;
}

}  // namespace aotscope::coreclr
