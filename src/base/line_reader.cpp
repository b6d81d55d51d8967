#include "base/line_reader.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/escape.h"
#include "base/limits.h"

namespace aotscope {
namespace {

constexpr size_t block_size = 1 << 20;

[[noreturn]] void fail_from_errno(const std::string& path) {
  throw_unusable("{}: {}", path, std::generic_category().message(errno));
}

bool is_readable(int file, int milliseconds) {
  pollfd request{.fd = file, .events = POLLIN};
  return ::poll(&request, 1, milliseconds) > 0;
}

}  // namespace

LineReader::LineReader(const std::string& path) : path_("standard input") {
  if (path.empty() || path == "-") return;
  path_ = path;
  file_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file_ < 0) fail_from_errno(path_);
}

LineReader::~LineReader() {
  if (file_ != STDIN_FILENO) ::close(file_);
}

std::optional<LineReader::Block> LineReader::next() {
  const std::string_view rest = buffer_.view().substr(taken_);
  buffer_.clear();
  if (!rest.empty()) std::memmove(buffer_.reserve(0), rest.data(), rest.size());
  buffer_.truncate(rest.size());

  size_t first_end = buffer_.view().find('\n');
  while (!at_end_) {
    const size_t size = buffer_.size();
    const bool has_line = first_end != std::string_view::npos;
    if (has_line ? size >= block_size || !is_readable(file_, 0) : size > Limits::line_length) break;
    read_more();
    if (!has_line) first_end = buffer_.view().find('\n', size);
  }
  const std::string_view text = buffer_.view();
  if (text.empty()) return std::nullopt;
  Block block;
  if (first_end == std::string_view::npos) {
    in_overlong_line_ |= !at_end_;
    block = {text, in_overlong_line_};
  } else if (std::exchange(in_overlong_line_, false)) {
    block = {text.substr(0, first_end + 1), true};
  } else {
    block = {at_end_ ? text : text.substr(0, text.rfind('\n') + 1)};
  }
  taken_ = block.text.size();
  return block;
}

void LineReader::read_more() {
  const size_t fresh = buffer_.size();
  char* space = buffer_.reserve(block_size);
  ssize_t count = 0;
  while ((count = ::read(file_, space, block_size)) < 0) {
    if (errno != EINTR && errno != EAGAIN) fail_from_errno(path_);
    is_readable(file_, -1);
  }
  buffer_.commit(space + count);
  at_end_ = count == 0;
  if (encoding_ == Encoding::undecided) {
    const std::string_view start = buffer_.view().substr(0, 2);
    encoding_ = start == "\xff\xfe"   ? Encoding::utf16_little
                : start == "\xfe\xff" ? Encoding::utf16_big
                                      : Encoding::bytes;
  }
  if (encoding_ != Encoding::bytes) decode(fresh);
}

// Replaces the UTF-16 at the end of the buffer. Half a character waits for the next read.
void LineReader::decode(size_t fresh) {
  undecoded_ += buffer_.view().substr(fresh);
  buffer_.truncate(fresh);
  std::string units = undecoded_.substr(0, undecoded_.size() & ~size_t{1});
  if (encoding_ == Encoding::utf16_big) {
    for (size_t at = 0; at < units.size(); at += 2) std::swap(units[at], units[at + 1]);
  }
  if (!at_end_ && !units.empty() && (units.back() & 0xfc) == 0xd8) units.resize(units.size() - 2);
  buffer_ << to_utf8(Bytes(units.data(), units.size(), "text"));
  undecoded_.erase(0, units.size());
}

}  // namespace aotscope
