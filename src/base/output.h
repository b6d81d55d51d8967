#pragma once

#include <string>
#include <string_view>

namespace aotscope {

// Where results go. write() is not buffered: collect text first.
class Output {
 public:
  virtual ~Output() = default;
  virtual void write(std::string_view text) = 0;
};

// Thrown when the reader of a pipe has gone, which ends a run quietly.
struct OutputClosed {};

// Thrown for a full disk and the like. Not an Error, so no loop mistakes it for damaged input.
struct OutputFailed {
  std::string message;
};

class StringOutput final : public Output {
 public:
  void write(std::string_view text) override { contents.append(text); }

  std::string contents;
};

// Standard output, or a file that appears whole or not at all: it is written under another name
// and takes its own in commit().
class FileOutput final : public Output {
 public:
  FileOutput() = default;
  explicit FileOutput(std::string path);
  FileOutput(const FileOutput&) = delete;
  FileOutput& operator=(const FileOutput&) = delete;
  ~FileOutput() override;

  void write(std::string_view text) override;
  void commit();
  bool is_terminal() const;

  // The unfinished file, for a signal handler to remove. Empty if there is none.
  const std::string& temporary_path() const { return temporary_; }

 private:
  [[noreturn]] void fail() const;

  std::string path_ = "standard output";
  std::string temporary_;
  int file_ = 1;
  bool owns_file_ = false;
};

}  // namespace aotscope
