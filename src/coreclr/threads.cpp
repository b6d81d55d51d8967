#include "coreclr/threads.h"

#include <unordered_set>

#include "base/limits.h"
#include "coreclr/objects.h"
#include "coreclr/records.h"

namespace aotscope::coreclr {
namespace {

using AddressSet = std::unordered_set<uint64_t>;

void enter_once(AddressSet& seen, ProcessAddress node, std::string_view list) {
  if (!seen.insert(node.value).second) {
    throw_damaged("the list of {} leads to {:#x} twice", list, node.value);
  }
  if (seen.size() > Limits::chain_length) throw_damaged("the list of {} is too long", list);
}

// Calls `visit(thread, os_id)` until it returns false. Threads that have not started or have ended
// are listed too, with ids that the process does not have.
template <typename Visit>
void for_each_running_thread(const Instance& clr, Visit visit) {
  const Layout::Thread& at = clr.layout.thread;
  AddressSet running;
  for (const OsThread& thread : clr.process.threads) running.insert(thread.id);
  const ProcessAddress store = clr.memory.pointer(clr.globals.thread_store);
  if (!store) return;
  AddressSet seen;
  for (ProcessAddress link = clr.memory.pointer(store + at.first); link;) {
    const ProcessAddress thread = at.links_to_start ? link : link - at.next;
    enter_once(seen, thread, "threads");
    const uint64_t os_id = clr.memory.u32(thread + at.os_id);
    if (running.erase(os_id) != 0 && !visit(thread, os_id)) return;
    link = clr.memory.pointer(thread + at.next);
  }
}

ProcessAddress object_of_handle(const Instance& clr, ProcessAddress field) {
  return clr.pointer_or_null(clr.pointer_or_null(field));
}

std::string name_of(const Instance& clr, ProcessAddress thread) {
  constexpr uint64_t name_field = 24;  // of System.Threading.Thread
  const ProcessAddress object = object_of_handle(clr, thread + clr.layout.thread.object_handle);
  if (!object) return {};
  return string_at(clr, clr.pointer_or_null(object + name_field), ObjectSummary::longest_text)
      .value_or("");
}

ProcessAddress exception_of(const Instance& clr, ProcessAddress thread) {
  const Layout::Thread& at = clr.layout.thread;
  if (at.tracked_exception) {
    if (const ProcessAddress tracker = clr.pointer_or_null(thread + at.tracker)) {
      const ProcessAddress thrown = clr.pointer_or_null(tracker + *at.tracked_exception);
      if (thrown) return thrown;
    }
  }
  return object_of_handle(clr, thread + at.last_thrown_handle);
}

std::optional<Hijack> hijack_of(const Instance& clr, ProcessAddress thread) {
  constexpr uint32_t hijacked = 0x80;
  const Layout::Thread& at = clr.layout.thread;
  // No descriptor says where Windows has the two fields.
  if (clr.process.os == Os::windows || (clr.memory.u32(thread + at.state) & hijacked) == 0) {
    return std::nullopt;
  }
  return Hijack{clr.memory.pointer(thread + at.hijacked_slot),
                clr.memory.pointer(thread + at.hijacked_address)};
}

// A record belongs to one thread, so all share `seen`.
void read_records(const Instance& clr, ProcessAddress thread, AddressSet& seen,
                  std::vector<TransitionRecord>& out) {
  constexpr ProcessAddress list_end(UINT64_MAX);
  ProcessAddress record = clr.memory.pointer(thread + clr.layout.thread.top_record);
  for (; record && record != list_end;
       record = clr.memory.pointer(record + clr.layout.record.next)) {
    enter_once(seen, record, "transition records");
    if (std::optional<TransitionRecord> read = read_record(clr, record)) {
      out.push_back(std::move(*read));
    }
  }
}

// Memory that a dump lacks is no damage.
void report(const Instance& clr, const Error& error) {
  Diagnostics& diagnostics = clr.environment.diagnostics;
  if (error.kind() == Error::Kind::damaged) return diagnostics.damage(clr.process.path, error);
  diagnostics.warn(clr.process.path, error.what());
}

}  // namespace

std::vector<ManagedThread> read_threads(const Instance& clr) {
  std::vector<ManagedThread> threads;
  AddressSet records;
  const auto add = [&](ProcessAddress address, uint64_t os_id) {
    ManagedThread& thread = threads.emplace_back(ManagedThread{.os_id = os_id});
    try {
      thread.managed_id = clr.memory.u32(address + clr.layout.thread.managed_id);
      thread.name = name_of(clr, address);
      thread.exception = exception_of(clr, address);
      thread.hijack = hijack_of(clr, address);
      read_records(clr, address, records, thread.records);
    } catch (const Error& error) {
      report(clr, error.within(format("thread {}", os_id)));
    }
    return true;
  };
  try {
    for_each_running_thread(clr, add);
  } catch (const Error& error) {
    report(clr, error.within("the list of managed threads ends early"));
  }
  return threads;
}

bool lists_a_known_thread(const Instance& clr) {
  bool found = false;
  for_each_running_thread(clr, [&](ProcessAddress, uint64_t) {
    found = true;
    return false;
  });
  return found;
}

}  // namespace aotscope::coreclr
