#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/diagnostics.h"
#include "process/process.h"

namespace aotscope {

class LiveMemory;

// A running Linux process on this machine. Its memory is read on demand and then kept.
class LiveProcess {
 public:
  // Reads the mappings, and stops nothing. Throws if there is no such process or no right to it.
  LiveProcess(unsigned pid, Diagnostics& diagnostics);

  // Its threads are those of the last stop, under the ids that the process itself sees.
  const Process& process() const { return process_; }

  // Stops every thread, forgets the memory read so far, takes the registers and a copy of the
  // stacks, calls `read`, and lets the threads go on. Warns of each that may not be traced.
  //
  // No signal is sent to the process. A thread of ours traces it, and the kernel resumes a process
  // whose tracer has ended, so not even SIGKILL can leave it stopped.
  void while_stopped(const std::function<void()>& read);

  // Of all stops together.
  std::chrono::microseconds time_stopped() const { return time_stopped_; }

 private:
  struct Region {
    ProcessAddress start;
    ProcessAddress end;
  };

  struct Identity {
    uint64_t own_id = 0;
    std::string name;
  };

  void read_mappings();
  void copy_stack(ProcessAddress sp) const;
  void warn_of_refusal(int thread);
  // Read before a stop where possible, to keep that short.
  const Identity& identity_of(uint64_t thread);

  unsigned pid_;
  Diagnostics& diagnostics_;
  std::shared_ptr<LiveMemory> memory_;
  Process process_;
  std::vector<Region> regions_;  // every mapping, by address
  std::map<uint64_t, Identity> identities_;
  std::chrono::microseconds time_stopped_{};
};

}  // namespace aotscope
