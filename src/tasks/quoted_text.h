#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

// A structured log holds a whole trace in one JSON string, with "\n" between its frames and perhaps
// "\u002B" for each "+". A container's log driver may then put that record into a string again. A
// JSON parser does not do here: the record may follow a prefix or be cut short, and each position
// in a string must lead back to a position in the log.

namespace aotscope {

struct Unescaped;

// A line of text as its writer meant it.
struct PlainLine {
  std::string_view text;
  const char* origin = nullptr;       // the start of the log's line, or of the string's contents
  const Unescaped* string = nullptr;  // the innermost one that it lies in

  // How many times text that is added here must be escaped.
  unsigned depth() const;
  size_t position_in_log(size_t position_in_text) const;
};

// Visits, in order, the text outside the strings on a line of a log and each line inside them.
void for_each_plain_line(std::string_view line, const std::function<void(const PlainLine&)>& visit);

}  // namespace aotscope
