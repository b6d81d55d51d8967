#include "cli/signals.h"

#include <array>
#include <climits>
#include <csignal>
#include <string_view>

#include <unistd.h>

#include "cli/command.h"

namespace aotscope {
namespace {

std::array<char, PATH_MAX> unfinished_file;

void clean_up_and_die(int signal) {
  ::unlink(unfinished_file.data());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void report_lost_mapping(int) {
  constexpr std::string_view message =
      "aotscope: an input file shrank, or its disk failed, while it was being read\n";
  ::unlink(unfinished_file.data());
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(static_cast<int>(ExitStatus::damaged));
}

}  // namespace

void install_signal_handlers() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, report_lost_mapping);
}

void remove_on_fatal_signal(const std::string& path) {
  if (path.empty()) return;
  path.copy(unfinished_file.data(), unfinished_file.size() - 1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace aotscope
