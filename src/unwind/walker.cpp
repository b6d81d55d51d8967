#include "unwind/walker.h"

#include <algorithm>

#include "base/error.h"
#include "unwind/guess.h"
#include "unwind/signal_frame.h"

namespace aotscope {
namespace {

// A walk ends: between two changes of stack each step moves up, a change of stack takes a signal
// frame or a record, the former are counted, and each of the latter is used once.
class Walker {
 public:
  Walker(CodeSites& sites, const ManagedThread* thread, FrameVisitor& visitor)
      : sites_(sites),
        cpu_(*sites.process().cpu),
        stack_(cpu_, sites.process().os, *sites.process().memory,
               thread != nullptr ? thread->hijack : std::nullopt),
        guesser_(sites, stack_),
        visitor_(visitor) {
    if (thread != nullptr) records_ = thread->records;
  }

  std::string walk(const Registers& start, size_t most_frames) {
    std::optional<Caller> frame = Caller{start, FoundBy::context};
    if (!start.sp(cpu_)) {
      stop_reason_ = "the thread's registers are unknown";
      frame = from_record();
    }
    if (frame) stack_start_ = frame->registers.sp(cpu_);
    for (size_t count = 0; frame; ++count) {
      if (count == most_frames) return format("there are more than {} frames", most_frames);
      const bool threw = pass_records(frame->registers.sp(cpu_));
      const CodeSite& site = sites_.at(frame->registers);
      stop_reason_.clear();
      std::optional<Caller> caller = by_rules(frame->registers, site);
      const ProcessAddress caller_sp = caller ? caller->registers.sp(cpu_) : ProcessAddress();
      visitor_.visit({frame->registers, site, frame->found_by, caller_sp, threw});
      frame = choose_caller(frame->registers, site, caller);
    }
    for (const TransitionRecord& record : records_) visitor_.visit(record);
    return stop_reason_;
  }

 private:
  ProcessAddress position_of(const TransitionRecord& record) const {
    return record.caller ? record.caller->sp(cpu_) : record.address;
  }

  // Visits the records up to a frame, and says whether an exception left that frame.
  bool pass_records(ProcessAddress sp) {
    bool threw = false;
    // Records that were never reached may come first, such as one on an alternate signal stack.
    constexpr size_t most_skipped = 4;
    for (size_t i = 0; i < std::min(records_.size(), most_skipped);) {
      const ProcessAddress position = position_of(records_[i++]);
      if (position < stack_start_ || position > sp) continue;
      threw |= records_[i - 1].threw && position == sp;
      for (const TransitionRecord& record : records_.first(i)) visitor_.visit(record);
      records_ = records_.subspan(std::exchange(i, 0));
    }
    return threw;
  }

  // Where the next record that leads anywhere does so. Null if there is none.
  const Registers* next_resumption() {
    if (resumption_ == nullptr || resumption_ < records_.data()) {
      resumption_ =
          std::to_address(std::ranges::find_if(records_, [&](const TransitionRecord& each) {
            return each.caller && each.caller->sp(cpu_);
          }));
    }
    return resumption_ != std::to_address(records_.end()) ? &*resumption_->caller : nullptr;
  }

  std::optional<Caller> from_record() {
    const Registers* caller = next_resumption();
    if (caller == nullptr) return std::nullopt;
    for (; records_.data() != resumption_; records_ = records_.subspan(1))
      visitor_.visit(records_[0]);
    stack_start_ = caller->sp(cpu_);
    worst_guess_ = FoundBy::context;
    return Caller{*caller, FoundBy::record};
  }

  // Sets the reason if there is no caller.
  std::optional<Caller> by_rules(const Registers& frame, const CodeSite& site) {
    std::optional<Registers> caller;
    try {
      if (site.returns_from_signal) {
        caller = read_signal_frame(cpu_, *sites_.process().memory, frame.sp(cpu_));
      } else if (site.rules) {
        caller = stack_.apply(*site.rules, site.expressions, frame);
      }
    } catch (const Error& error) {
      stop_reason_ = error.what();
      return std::nullopt;
    }
    if (!caller) {
      stop_reason_ = why_no_caller(site);
      return std::nullopt;
    }
    if (caller->interrupted) return Caller{*caller, FoundBy::signal};
    // A function that keeps its return address in a register may need no stack.
    const ProcessAddress lowest = frame.sp(cpu_) + (frame.interrupted ? 0 : 1);
    if (caller->ip && caller->sp(cpu_) < lowest) {
      stop_reason_ = "the stack is corrupt: the caller's frame would lie below this one";
      return std::nullopt;
    }
    return Caller{*caller, FoundBy::table};
  }

  std::string why_no_caller(const CodeSite& site) const {
    if (site.rules) {
      if (!stack_.absent()) return "the unwind rules need a register that was lost";
      return format("the dump lacks the stack at {:#x}", stack_.absent()->value);
    }
    const std::string_view module = site.module != nullptr ? file_name(site.module->path) : "";
    const ModuleFile* file =
        module.empty() ? nullptr : sites_.modules().file_at(site.module->header);
    if (!module.empty() && (file == nullptr || file->partial))
      return format("{} is missing", module);
    if (!site.problem.empty()) return site.problem;
    if (module.empty() && !site.code) return format("no known code is at {:#x}", site.ip.value);
    return module.empty() ? "this code has no unwind rules"
                          : format("{} has no unwind rules for this code", module);
  }

  // Whether the next record knows better than the step that led to `caller`.
  bool prefers_record(const Registers& frame, const CodeSite& site, const Registers& caller) {
    const Registers* recorded = next_resumption();
    if (recorded == nullptr || site.is_managed()) return false;
    const ProcessAddress sp = recorded->sp(cpu_);
    if (!caller.ip) return true;
    // A runtime that handles a fault makes its handler look as if that instruction had called it.
    if (recorded->interrupted && !caller.interrupted && recorded->ip == caller.ip) return true;
    // A record may have been filled in from inside a call, and so lie just below its own frame.
    const bool skips_it = sp > frame.sp(cpu_) && sp < caller.sp(cpu_) && !caller.interrupted;
    if (skips_it &&
        (is_guess(worst_guess_) || recorded->interrupted || !in_one_method(caller, *recorded)))
      return true;
    if (!is_guess(worst_guess_)) return false;
    if (!sites_.at(caller).is_managed()) return false;
    return worst_guess_ == FoundBy::scan || sp == caller.sp(cpu_) ||
           in_one_method(caller, *recorded);
  }

  bool in_one_method(const Registers& left, const Registers& right) {
    const CodeSite& first = sites_.at(left);
    const CodeSite& second = sites_.at(right);
    return first.code && second.code && first.ip - first.offset == second.ip - second.offset;
  }

  // The rules of some of a runtime's assembly stubs leave out a register that its record has.
  void take_recorded_registers(Registers& caller) {
    const Registers* recorded = next_resumption();
    if (recorded == nullptr || recorded->ip != caller.ip || recorded->sp(cpu_) != caller.sp(cpu_))
      return;
    for (Register number = 0; number < max_registers; ++number) {
      if (const std::optional<uint64_t> value = recorded->get(number)) caller.set(number, *value);
    }
  }

  std::optional<Caller> choose_caller(const Registers& frame, const CodeSite& site,
                                      std::optional<Caller> caller) {
    if (!caller) caller = guess(frame, site);
    if (!caller) return from_record();
    if (prefers_record(frame, site, caller->registers)) {
      std::optional<Caller> recorded = from_record();
      // Precompiled code records an address before its call, and the stack has the exact one.
      if (recorded && !recorded->registers.interrupted &&
          recorded->registers.sp(cpu_) == caller->registers.sp(cpu_) &&
          in_one_method(recorded->registers, caller->registers)) {
        recorded->registers.ip = caller->registers.ip;
      }
      return recorded;
    }
    take_recorded_registers(caller->registers);
    if (caller->found_by == FoundBy::signal) {
      constexpr unsigned most_signal_frames = 256;
      if (++signal_frames_ > most_signal_frames) {
        stop_reason_ = "the stack is corrupt: its signal frames form a loop";
        return from_record();
      }
      stack_start_ = caller->registers.sp(cpu_);
      worst_guess_ = FoundBy::context;
      return caller;
    }
    return caller->registers.ip ? caller : from_record();
  }

  std::optional<Caller> guess(const Registers& frame, const CodeSite& site) {
    const Registers* recorded = next_resumption();
    const bool is_above = recorded != nullptr && recorded->sp(cpu_) > frame.sp(cpu_);
    // The ABI ends the chain of frame pointers so, though x64 code may use the register otherwise.
    const bool ends_chain = site.module != nullptr && !site.rules && !frame.interrupted &&
                            sites_.process().os != Os::windows &&
                            frame.get(cpu_.frame_pointer) == 0U;
    if (ends_chain) stop_reason_.clear();
    if (ends_chain && cpu_.link_register) return std::nullopt;
    std::optional<Caller> caller =
        guesser_.guess(frame, site, is_above ? recorded->sp(cpu_) : ProcessAddress());
    if (caller) worst_guess_ = std::max(worst_guess_, caller->found_by);
    return caller;
  }

  CodeSites& sites_;
  const Cpu& cpu_;
  StackReader stack_;
  CallerGuesser guesser_;
  FrameVisitor& visitor_;
  std::span<const TransitionRecord> records_;  // those not passed yet
  const TransitionRecord* resumption_ = nullptr;
  ProcessAddress stack_start_;              // where the walk entered the stack that it is on
  FoundBy worst_guess_ = FoundBy::context;  // since then
  unsigned signal_frames_ = 0;
  std::string stop_reason_;
};

}  // namespace

std::string walk_stack(CodeSites& sites, const Registers& start, const ManagedThread* thread,
                       size_t most_frames, FrameVisitor& visitor) {
  return Walker(sites, thread, visitor).walk(start, most_frames);
}

}  // namespace aotscope
