#include "tasks/quoted_text.h"

#include <algorithm>
#include <string>
#include <vector>

#include <llvm/ADT/StringRef.h>

#include "base/escape.h"
#include "base/line_reader.h"

namespace aotscope {

// The contents of a JSON string.
struct Unescaped {
  // From this position of `text` on, until the next escape, it is a copy of the escaped form.
  struct Run {
    size_t position;
    size_t escaped_position;
  };

  PlainLine escaped;  // what stands between the quotes
  std::string text;
  std::vector<Run> runs;
};

namespace {

using Visit = std::function<void(const PlainLine&)>;

// Removes the escape at the front of `rest`, and appends what it stands for. False if it is none.
bool read_escape(llvm::StringRef& rest, std::string& out) {
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  if (const size_t letter = rest.size() > 1 ? letters.find(rest[1]) : letters.npos;
      letter != letters.npos) {
    out += meanings[letter];
    rest = rest.drop_front(2);
    return true;
  }
  // A run of them is taken at once only for a surrogate pair, so that positions stay exact.
  std::vector<uint16_t> units;
  for (uint16_t unit = 0; units.empty() || (units.size() == 1 && unit >> 10 == 0x36);) {
    if (rest.size() < 6 || !rest.starts_with("\\u") || rest.substr(2, 4).getAsInteger(16, unit))
      break;
    units.push_back(unit);
    rest = rest.drop_front(6);
  }
  out += to_utf8(Bytes(units.data(), 2 * units.size(), "escape"));
  return !units.empty();
}

// False if a backslash starts no escape, as in a Windows path between plain quotes.
bool unescape(Unescaped& string) {
  const std::string_view escaped = string.escaped.text;
  for (llvm::StringRef rest = escaped;;) {
    string.runs.push_back({string.text.size(), escaped.size() - rest.size()});
    const llvm::StringRef run = rest.take_front(rest.find('\\'));
    string.text += run;
    rest = rest.drop_front(run.size());
    if (rest.empty()) return true;
    if (!read_escape(rest, string.text)) return false;
  }
}

// Up to the closing quote, or all of `text` if a record was cut short.
std::string_view string_contents(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return text.substr(0, at);
}

void visit_line(const PlainLine& line, const Visit& visit) {
  constexpr unsigned deepest = 4;
  std::string_view rest = line.text;
  const auto part = [&](std::string_view text) {
    return PlainLine{text, line.origin, line.string};
  };
  for (size_t quote = 0; line.depth() < deepest && (quote = rest.find('"')) != rest.npos;) {
    visit(part(rest.substr(0, quote)));
    Unescaped string{.escaped = part(string_contents(rest.substr(quote + 1)))};
    if (unescape(string)) {
      for (std::string_view lines = string.text; !lines.empty();) {
        visit_line({take_line(lines), string.text.data(), &string}, visit);
      }
    } else {
      visit(string.escaped);
    }
    rest.remove_prefix(std::min(quote + string.escaped.text.size() + 2, rest.size()));
  }
  visit(part(rest));
}

}  // namespace

unsigned PlainLine::depth() const { return string == nullptr ? 0 : 1 + string->escaped.depth(); }

size_t PlainLine::position_in_log(size_t position_in_text) const {
  const size_t position = text.data() - origin + position_in_text;
  if (string == nullptr) return position;
  const auto& run =
      std::ranges::upper_bound(string->runs, position, {}, &Unescaped::Run::position)[-1];
  return string->escaped.position_in_log(run.escaped_position + position - run.position);
}

void for_each_plain_line(std::string_view line, const Visit& visit) {
  visit_line({line, line.data()}, visit);
}

}  // namespace aotscope
