#pragma once

#include <set>
#include <vector>

#include "process/process.h"

namespace aotscope {

// Empty if the process has ended.
std::set<int> list_threads(unsigned pid);

// Holds all threads of a process still, with ptrace, for as long as it lasts. Make, use and destroy
// it on one thread, and then end that thread: this releases any that never came to a halt.
class ThreadStop {
 public:
  // Throws if the process has gone or may not be traced.
  explicit ThreadStop(unsigned pid);
  ThreadStop(const ThreadStop&) = delete;
  ThreadStop& operator=(const ThreadStop&) = delete;
  ~ThreadStop() { resume(); }

  // A thread that is stuck in the kernel has no registers.
  std::vector<OsThread> threads(const Cpu& cpu) const;
  // The ids of those that may not be traced, and so still run.
  const std::vector<int>& refused() const { return refused_; }

 private:
  struct Thread {
    enum class State { running, stopped, gone };

    int id = 0;
    State state = State::running;
    int signal = 0;  // that it was about to take, and must still get
  };

  bool seize_new_threads(unsigned pid);
  void await_stops();
  void resume();

  std::vector<Thread> threads_;
  std::vector<int> refused_;
};

}  // namespace aotscope
