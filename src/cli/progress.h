#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace aotscope {

// A line on standard error that says how far long work has come. It shows only on a terminal and
// only after half a second, and is wiped at the end. Not for use from two threads at once.
class Progress {
 public:
  explicit Progress(std::string label) : label_(std::move(label)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `subject` is untrusted, such as the file in hand.
  void update(size_t done, size_t total, std::string_view subject = {});

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(500);
  bool is_shown_ = false;
};

}  // namespace aotscope
