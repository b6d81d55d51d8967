#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace aotscope {

// Reads text in blocks of whole lines. It waits for one line at most, and takes along whatever
// else has already arrived, so one loop serves both a client that waits for each answer and a file.
// Text with a UTF-16 byte order mark is turned into UTF-8; any other bytes are left as they are.
class LineReader {
 public:
  struct Block {
    std::string_view text;  // lasts until the next block
    // The text is a piece of one line that is longer than Limits::line_length.
    bool overlong = false;
  };

  // Standard input if `path` is empty or "-". Throws if the file can't be opened.
  explicit LineReader(const std::string& path = {});
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  // The path, or "standard input".
  const std::string& name() const { return path_; }
  // Nothing at the end of the input. Only the last block can lack a final line feed.
  std::optional<Block> next();

 private:
  enum class Encoding : uint8_t { undecided, bytes, utf16_little, utf16_big };

  void read_more();
  void decode(size_t fresh);

  std::string path_;
  int file_ = 0;
  Text buffer_;
  size_t taken_ = 0;
  std::string undecoded_;
  Encoding encoding_ = Encoding::undecided;
  bool in_overlong_line_ = false;
  bool at_end_ = false;
};

// Removes the first line from `text`, and returns it with its end: LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const size_t end =
      std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  const std::string_view line =
      text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  text.remove_prefix(line.size());
  return line;
}

}  // namespace aotscope
