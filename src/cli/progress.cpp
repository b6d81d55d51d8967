#include "cli/progress.h"

#include <cstdio>

#include <unistd.h>

#include "base/escape.h"

namespace aotscope {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

Progress::~Progress() {
  if (is_shown_) std::fputs(wipe_line, stderr);
}

void Progress::update(size_t done, size_t total, std::string_view subject) {
  constexpr size_t longest_subject = 48;  // a line that wraps can't be wiped
  const Clock::time_point now = Clock::now();
  if (now < due_ || total == 0) return;
  due_ = now + std::chrono::milliseconds(100);
  if (::isatty(STDERR_FILENO) == 0) return;
  Text line;
  // The cursor goes back, so that a warning overwrites this line rather than follows it.
  line << wipe_line << "aotscope: " << label_ << ": " << 100 * done / total << "% "
       << Printable{subject.substr(0, longest_subject)} << '\r';
  std::fwrite(line.view().data(), 1, line.size(), stderr);
  is_shown_ = true;
}

}  // namespace aotscope
