#include "support/child.h"

#include <csignal>
#include <stdexcept>

#include <fcntl.h>
#include <llvm/Support/Program.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/format.h"
#include "process/thread_stop.h"
#include "support/paths.h"

namespace aotscope::test {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& variables) {
  const auto program = llvm::sys::findProgramByName(command.front());
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> environment = pointers_to(variables);
  int in[2];
  int out[2];
  if (!program || ::pipe2(in, O_CLOEXEC) != 0 || ::pipe2(out, O_CLOEXEC) != 0 ||
      (pid_ = ::fork()) < 0) {
    throw std::runtime_error("cannot start " + command.front());
  }
  if (pid_ == 0) {
    // Yama would let only an ancestor trace it.
    ::prctl(PR_SET_PTRACER, ::getppid());
    const rlimit no_core{0, 0};
    const rlimit usual_stack{8 << 20, 8 << 20};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::setrlimit(RLIMIT_STACK, &usual_stack);
    ::dup2(in[0], STDIN_FILENO);
    ::dup2(out[1], STDOUT_FILENO);
    ::dup2(::open("/dev/null", O_WRONLY), STDERR_FILENO);
    ::execve(program->c_str(), arguments.data(), environment.data());
    ::_exit(127);
  }
  ::close(in[0]);
  ::close(out[1]);
  input_ = ::fdopen(in[1], "w");
  output_ = ::fdopen(out[0], "r");
}

Child::~Child() {
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    await_exit();
  }
  std::fclose(input_);
  std::fclose(output_);
}

std::string Child::read_line() {
  std::string line;
  for (int next = 0; (next = std::fgetc(output_)) != EOF && next != '\n';)
    line += static_cast<char>(next);
  return line;
}

void Child::write_line(const std::string& line) {
  std::fputs((line + "\n").c_str(), input_);
  std::fflush(input_);
}

void Child::await_sleep() const {
  for (unsigned calm = 0; calm < 3; ++calm) {
    ::usleep(20'000);
    for (const int thread : list_threads(static_cast<unsigned>(pid_))) {
      const std::string path = format("/proc/{}/task/{}/stat", pid_, thread);
      if (::access(path.c_str(), R_OK) == 0 && read_file(path).find(") S ") == std::string::npos)
        calm = 0;
    }
  }
}

void Child::await_exit() {
  ::waitpid(pid_, nullptr, 0);
  pid_ = 0;
}

}  // namespace aotscope::test
