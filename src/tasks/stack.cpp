#include "tasks/stack.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/limits.h"
#include "tasks/stack_roots.h"
#include "tasks/stack_symbols.h"

namespace aotscope {
namespace {

// Of frames, of roots and of saved frames: threads that share a stack or an exception must not
// multiply the work.
constexpr size_t most_in_all = size_t{4} * Limits::stack_frames;

// Stacks are read in three steps, so that a live process stands still for as short a time as can
// be: read_threads() and walk_threads() take what it may change, and name() opens the symbols.
class StackCollector final : private FrameVisitor {
 public:
  StackCollector(const Debuggee& debuggee, CodeSites& sites, GcFrames& gc, bool with_roots)
      : debuggee_(debuggee), runtime_(debuggee.runtime()), sites_(sites), gc_(gc) {
    stacks_.process = &debuggee.process();
    stacks_.has_roots = with_roots;
  }

  void read_threads() {
    if (runtime_ == nullptr) return;
    attempt([&] {
      for (ManagedThread& thread : runtime_->threads()) {
        read_exceptions(thread.exception);
        managed_.emplace(thread.os_id, std::move(thread));
      }
    });
  }

  void walk_threads(bool objects_stand_still) {
    objects_stand_still_ = objects_stand_still;
    size_t frames_left = most_in_all;
    for (const OsThread& thread : debuggee_.process().threads) {
      ThreadStack& stack = stacks_.threads.emplace_back(
          ThreadStack{.os_id = thread.id, .name = thread.name, .registers = thread.registers});
      gc_.start_thread();
      stack.stop_reason = walk_stack(sites_, thread.registers, managed_thread(thread.id),
                                     std::min<size_t>(frames_left, Limits::stack_frames), *this);
      frames_left -= std::min(frames_left, stack.frames.size());
      for (Root& root : stack.roots) read_object(root);
    }
  }

  Stacks name() && {
    const std::optional<Crash>& fault = debuggee_.process().fault;
    for (ThreadStack& stack : stacks_.threads) {
      stack.crashed = fault && fault->thread == stack.os_id;
      if (const ManagedThread* managed = managed_thread(stack.os_id)) {
        stack.managed_id = managed->managed_id;
        if (!managed->name.empty()) stack.name = managed->name;
        name_exceptions(managed->exception, stack.exceptions);
      }
      name_roots(stack);
    }
    // Native code comes last, since its lines may still be on their way.
    for (const bool native : {false, true}) {
      for (FrameSymbol& symbol : stacks_.symbols) {
        const Origin& origin = origins_[symbol.index];
        if (native == (origin.site != nullptr && !origin.site->is_managed()))
          name_symbol(origin, symbol);
      }
    }
    std::ranges::sort(stacks_.threads, {}, [&](const ThreadStack& thread) {
      return std::tuple(!thread.crashed, thread.os_id != debuggee_.process().id, thread.os_id);
    });
    if (runtime_ != nullptr) {
      attempt([&] { stacks_.runtime = runtime_->description(); });
      attempt([&] { stacks_.failure = runtime_->failure(); });
    }
    if (debuggee_.live() != nullptr) stacks_.time_stopped = debuggee_.live()->time_stopped();
    stacks_.missing_files = debuggee_.modules().missing_files();
    return std::move(stacks_);
  }

 private:
  // What a symbol is made from: a site, a transition record, or only a method.
  struct Origin {
    const CodeSite* site = nullptr;
    GenericsContext context;
    std::string_view record;
    MethodHandle method;

    auto operator<=>(const Origin&) const = default;
  };

  struct Object {
    TypeHandle type;
    const std::string* text = nullptr;
  };

  template <typename Step>
  void attempt(Step step) const {
    attempt_in_dump(debuggee_, step);
  }

  const ManagedThread* managed_thread(uint64_t id) const {
    const auto found = managed_.find(id);
    return found != managed_.end() ? &found->second : nullptr;
  }

  void read_exceptions(ProcessAddress object) {
    attempt([&] {
      for (unsigned depth = 0;
           object && !exceptions_.contains(object) && depth < Limits::nesting_depth; ++depth) {
        object = exceptions_.emplace(object, runtime_->exception_at(object)).first->second.inner;
      }
    });
  }

  void read_object(Root& root) {
    if (runtime_ == nullptr) return;
    if (root.slot.interior) {
      attempt([&] {
        root.object_start = runtime_->object_around(root.object).value_or(ProcessAddress());
      });
    }
    const ProcessAddress start = root.slot.interior ? root.object_start : root.object;
    if (!start) return;
    const auto [object, is_new] = objects_.try_emplace(start.value);
    if (!is_new) return;
    attempt([&] {
      if (std::optional<ObjectSummary> found = runtime_->object_at(start)) {
        object->second = {found->type, found->text ? &keep(std::move(*found->text)) : nullptr};
      }
    });
  }

  const FrameSymbol* symbol_for(const Origin& origin) {
    const FrameSymbol*& symbol = symbols_[origin];
    if (symbol == nullptr) {
      symbol = &stacks_.symbols.emplace_back(FrameSymbol{.index = origins_.size()});
      origins_.push_back(origin);
    }
    return symbol;
  }

  void visit(const WalkedFrame& walked) override {
    ThreadStack& stack = stacks_.threads.back();
    Frame frame{.sp = walked.registers.sp(*debuggee_.process().cpu),
                .first_root = static_cast<uint32_t>(stack.roots.size()),
                .found_by = walked.found_by};
    Origin origin{&walked.site};
    if (walked.site.is_managed() && walked.site.image() != nullptr) {
      if (runtime_ != nullptr) origin.context = gc_.generics_context(walked, objects_stand_still_);
      if (stacks_.has_roots && root_count_ < most_in_all) gc_.add_roots(walked, stack.roots);
    }
    if (!walked.site.is_managed()) native_lines_.read_ahead(walked.site);
    frame.root_count = static_cast<uint32_t>(stack.roots.size()) - frame.first_root;
    root_count_ += frame.root_count;
    frame.symbol = symbol_for(origin);
    stack.frames.push_back(frame);
  }

  void visit(const TransitionRecord& record) override {
    stacks_.threads.back().frames.push_back(
        {.symbol = symbol_for({.record = record.name, .method = record.method}),
         .sp = record.address,
         .found_by = FoundBy::record});
  }

  void name_symbol(const Origin& origin, FrameSymbol& symbol) const {
    std::string method;
    if (origin.site != nullptr) describe_site(debuggee_, *origin.site, symbol);
    if (origin.method && symbol.name.empty())
      attempt([&] { method = runtime_->method_name(origin.method); });
    if (!origin.record.empty()) {
      symbol.kind = FrameKind::runtime;
      symbol.name = origin.record;
      symbol.method = std::move(method);
      symbol.is_plumbing = true;
      return;
    }
    if (origin.context != GenericsContext()) {
      attempt([&] {
        method =
            runtime_->instance_name(*origin.site->code, origin.context.type, origin.context.method);
      });
    }
    if (method.empty()) return;
    symbol.kind = FrameKind::managed;
    symbol.name = std::move(method);
  }

  std::string_view type_name(TypeHandle type) {
    const auto [name, is_new] = type_names_.try_emplace(type.value);
    if (is_new && type) attempt([&] { name->second = keep(runtime_->type_name(type)); });
    return name->second;
  }

  const std::string& keep(std::string text) { return stacks_.texts.emplace_back(std::move(text)); }

  void name_exceptions(ProcessAddress object, std::vector<ThrownException>& out) {
    std::set<ProcessAddress> seen;
    while (exceptions_.contains(object) && seen.insert(object).second &&
           seen.size() <= Limits::nesting_depth) {
      const ExceptionObject& found = exceptions_.at(object);
      ThrownException& added = out.emplace_back(
          ThrownException{object, type_name(found.type), found.message, found.hresult});
      for (const SavedFrame& saved : found.trace) {
        if (++saved_frame_count_ > most_in_all) break;
        // As a return address, so that an offset reads as the runtime prints it.
        const CodeSite* site =
            saved.instruction ? &sites_.at(saved.instruction + 1, false) : nullptr;
        added.trace.push_back(symbol_for({.site = site, .method = saved.method}));
      }
      object = found.inner;
    }
  }

  std::string_view variable_name(const CodeSite& site, Location location) {
    const auto [variables, is_new] = variables_.try_emplace(site.index);
    if (is_new) {
      attempt([&] {
        for (Variable& each : variables_at(site))
          variables->second.emplace(each.location, keep(each.name));
      });
    }
    if (variables->second.empty()) return {};
    spelled_.clear();
    spell_location(location, *debuggee_.process().cpu, spelled_);
    const auto found = variables->second.find(spelled_.view());
    return found != variables->second.end() ? found->second : std::string_view();
  }

  void name_roots(ThreadStack& stack) {
    for (const Frame& frame : stack.frames) {
      for (Root& root : std::span(stack.roots).subspan(frame.first_root, frame.root_count)) {
        root.variable = variable_name(*origins_[frame.symbol->index].site, root.slot.location);
        const auto found =
            objects_.find((root.slot.interior ? root.object_start : root.object).value);
        if (found == objects_.end()) continue;
        root.type = type_name(found->second.type);
        root.text = found->second.text;
      }
    }
  }

  const Debuggee& debuggee_;
  const Runtime* runtime_;
  CodeSites& sites_;
  GcFrames& gc_;
  NativeLinesReader native_lines_{debuggee_};
  Stacks stacks_;
  bool objects_stand_still_ = true;
  size_t root_count_ = 0;
  size_t saved_frame_count_ = 0;

  std::map<uint64_t, ManagedThread> managed_;
  std::map<ProcessAddress, ExceptionObject> exceptions_;
  std::unordered_map<uint64_t, Object> objects_;
  std::map<Origin, const FrameSymbol*> symbols_;
  std::vector<Origin> origins_;  // for each symbol
  std::unordered_map<uint64_t, std::string_view> type_names_;
  // For each site, names by location.
  std::unordered_map<size_t, std::map<std::string, std::string_view, std::less<>>> variables_;
  Text spelled_;
};

}  // namespace

Stacks read_stacks(Debuggee& debuggee, bool with_roots) {
  CodeSites sites(debuggee.process(), debuggee.modules(), debuggee.runtime());
  GcFrames gc(debuggee);
  LiveProcess* live = debuggee.live();
  if (live != nullptr) {
    // The walk runs on a copy of the stacks, since it may have to find and open files.
    StackCollector copied(debuggee, sites, gc, false);
    live->while_stopped([&] { copied.read_threads(); });
    copied.walk_threads(false);
    if (!with_roots) return std::move(copied).name();
  }
  StackCollector collector(debuggee, sites, gc, with_roots);
  const auto read = [&] {
    collector.read_threads();
    collector.walk_threads(true);
  };
  // Objects move, so roots take a second stop. By now the tables of nearly all frames are at hand.
  if (live != nullptr) {
    live->while_stopped(read);
  } else {
    read();
  }
  return std::move(collector).name();
}

}  // namespace aotscope
