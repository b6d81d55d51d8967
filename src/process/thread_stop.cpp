#include "process/thread_stop.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include <dirent.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/error.h"
#include "process/register_context.h"

namespace aotscope {
std::set<int> list_threads(unsigned pid) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(format("/proc/{}/task", pid).c_str()),
                                                   ::closedir);
  std::set<int> ids;
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] != '.')
      ids.insert(static_cast<int>(std::strtol(entry->d_name, nullptr, 10)));
  }
  return ids;
}

ThreadStop::ThreadStop(unsigned pid) {
  // A thread that still runs may start another.
  while (seize_new_threads(pid)) await_stops();
}

bool ThreadStop::seize_new_threads(unsigned pid) {
  std::set<int> ids = list_threads(pid);
  for (const Thread& thread : threads_) ids.erase(thread.id);
  const size_t before = threads_.size();
  refused_.clear();
  for (const int id : ids) {
    if (::ptrace(PTRACE_SEIZE, id, nullptr, nullptr) != 0) {
      if (errno == EPERM) refused_.push_back(id);
      continue;
    }
    threads_.push_back({id});
    ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
  }
  if (!threads_.empty()) return threads_.size() > before;
  if (refused_.empty()) throw_unusable("process {} has ended", pid);
  throw_unusable(
      "process {} may not be traced: a debugger has it already, or this needs CAP_SYS_PTRACE", pid);
}

void ThreadStop::await_stops() {
  using Clock = std::chrono::steady_clock;
  // A thread in an uninterruptible wait must not hold up the others for ever.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  for (Thread& thread : threads_) {
    while (thread.state == Thread::State::running) {
      int status = 0;
      const int found = ::waitpid(thread.id, &status, __WALL | WNOHANG);
      if (found == 0) {
        if (Clock::now() > deadline) break;
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      } else if (found > 0 && WIFSTOPPED(status)) {
        thread.state = Thread::State::stopped;
        if (status >> 16 != PTRACE_EVENT_STOP) thread.signal = WSTOPSIG(status);
      } else {
        thread.state = Thread::State::gone;
      }
    }
  }
}

void ThreadStop::resume() {
  for (const Thread& thread : threads_) {
    if (thread.state != Thread::State::stopped) continue;
    ::ptrace(PTRACE_DETACH, thread.id, nullptr, static_cast<long>(thread.signal));
  }
}

std::vector<OsThread> ThreadStop::threads(const Cpu& cpu) const {
  std::vector<OsThread> found;
  for (const Thread& thread : threads_) {
    if (thread.state == Thread::State::gone) continue;
    OsThread& added = found.emplace_back(OsThread{.id = static_cast<uint64_t>(thread.id)});
    std::array<uint8_t, 512> buffer{};
    iovec registers{buffer.data(), buffer.size()};
    if (::ptrace(PTRACE_GETREGSET, thread.id, long{NT_PRSTATUS}, &registers) != 0) continue;
    added.registers = read_linux_registers(cpu, {buffer.data(), registers.iov_len, "registers"});
  }
  return found;
}

}  // namespace aotscope
