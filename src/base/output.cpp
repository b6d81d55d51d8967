#include "base/output.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "base/format.h"

namespace aotscope {

FileOutput::FileOutput(std::string path) : path_(std::move(path)), owns_file_(true) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    // Renaming over /dev/null or a FIFO would replace it.
    file_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (fs::exists(status)) path_ = fs::canonical(path_, ignored).string();
    temporary_ = format("{}.{:08x}.part", path_, std::random_device()());
    const auto mode = fs::exists(status) ? static_cast<mode_t>(status.permissions()) & 0777 : 0666;
    file_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  }
  if (file_ < 0) fail();
}

FileOutput::~FileOutput() {
  if (owns_file_) ::close(file_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void FileOutput::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file_, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EPIPE) {
      throw OutputClosed{};
    } else if (errno != EINTR) {
      fail();
    }
  }
}

void FileOutput::commit() {
  if (temporary_.empty()) return;
  owns_file_ = false;
  if (::close(file_) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
}

bool FileOutput::is_terminal() const { return ::isatty(file_) != 0; }

void FileOutput::fail() const {
  throw OutputFailed{format("cannot write {}: {}", path_, std::generic_category().message(errno))};
}

}  // namespace aotscope
