#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace aotscope::test {

// A program that runs beside the test, with only the variables given, and is killed at the end.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command,
                 const std::vector<std::string>& variables = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  std::string pid() const { return std::to_string(pid_); }
  // Without its end. Empty once the program has closed its output.
  std::string read_line();
  void write_line(const std::string& line);
  // Returns once every thread has been seen asleep several times in a row.
  void await_sleep() const;
  void await_exit();

 private:
  int pid_ = 0;
  FILE* input_ = nullptr;
  FILE* output_ = nullptr;
};

}  // namespace aotscope::test
