#include "tasks/logged_frame.h"

#include <llvm/ADT/StringExtras.h>

#include "tasks/method_names.h"

// The search stops at each number that could be an offset and looks at the text before it. It never
// looks back past the previous number or ahead past the next, which keeps it linear.

namespace aotscope {
namespace {

using llvm::StringRef;
using Kind = LoggedFrame::Kind;
using Position = LoggedFrame::Position;

constexpr size_t npos = StringRef::npos;
// Text copied from a web page has these in place of spaces.
constexpr StringRef no_break_space = "\xc2\xa0";
constexpr StringRef byte_order_mark = "\xef\xbb\xbf";

bool is_blank(char c) { return c == ' ' || c == '\t'; }

StringRef skip_blanks(StringRef text) {
  do {
    text = text.drop_while(is_blank);
  } while (text.consume_front(no_break_space));
  return text;
}

StringRef skip_blanks_back(StringRef text) {
  do {
    text = text.rtrim();
  } while (text.consume_back(no_break_space));
  return text;
}

bool ends_word(StringRef before) {
  if (before.ends_with("m") && before.drop_back().rtrim("0123456789;").ends_with("\x1b["))
    return true;  // a colour

  return before.empty() || llvm::isSpace(before.back()) || before.ends_with(no_break_space) ||
         before.ends_with(byte_order_mark);
}

// Removes hexadecimal digits from the front of `text`, if they are a whole word.
std::optional<uint64_t> take_hex(StringRef& text) {
  StringRef rest = text;
  uint64_t value = 0;
  if (rest.consumeInteger(16, value) || (!rest.empty() && llvm::isAlnum(rest.front()))) return {};
  text = rest;
  return value;
}

// The module's name or path that `text` ends with.
StringRef last_path(StringRef text) {
  StringRef before = text;
  while (!ends_word(before) && !StringRef("()[]{}<>\"'`=,;|*").contains(before.back())) {
    before = before.drop_back();
  }
  const StringRef path = text.drop_front(before.size());
  // A colon ends a prefix such as "frame:", unless it is a drive's.
  const size_t colon = path.rfind(':');
  const bool is_drive = colon == 1 && path.find_first_of("/\\") == 2;
  return colon == npos || is_drive ? path : path.substr(colon + 1);
}

// The method's name and parameters that `text` ends with. Spaces may stand inside brackets.
StringRef last_method(StringRef text) {
  const size_t open = text.ends_with(")") ? opening_bracket(text) : npos;
  if (open == npos) return {};
  StringRef before = skip_blanks_back(text.take_front(open));
  const size_t name_end = before.size();
  while (!ends_word(before) && !StringRef("!\"'=;(").contains(before.back())) {
    // An iterator is shown as "Lines(Int32 count)+MoveNext()".
    const bool closes = before.back() == '>' || before.back() == ']' ||
                        (before.back() == ')' && text[before.size()] == '+');
    const size_t start = closes ? opening_bracket(before) : before.size() - 1;
    if (start == npos) break;
    before = before.take_front(start);
  }
  return before.size() == name_end ? StringRef() : text.drop_front(before.size());
}

// The last module version id in `text`: 32 digits, with or without a GUID's dashes.
StringRef last_mvid(StringRef text) {
  StringRef found;
  const auto is_part = [](char c) { return llvm::isAlnum(c) || c == '-'; };
  while (!(text = text.drop_until(is_part)).empty()) {
    const StringRef word = text.take_while(is_part);
    const size_t dashes = word.size() == 36 ? 4 : 0;
    if (word.size() == 32 + dashes && word.count('-') == dashes &&
        word.find_first_not_of("0123456789abcdefABCDEF-") == npos) {
      found = word;
    }
    text = text.drop_front(word.size());
  }
  return found;
}

// The MVID before a token's offset, or the one at the front of `rest`. A log's prefix may have a
// request id that looks the same, so one that is labelled wins.
StringRef take_mvid(StringRef before, StringRef& rest) {
  constexpr size_t reach = 56;  // a label, brackets and the id
  const StringRef near = rest.take_front(reach);
  const StringRef earlier = last_mvid(before);
  const StringRef later = last_mvid(near);
  const bool is_labelled =
      near.contains_insensitive("mvid") && !before.contains_insensitive("mvid");
  if (later.empty() || (!earlier.empty() && !is_labelled)) return earlier;
  rest = rest.drop_front(later.end() - rest.begin()).ltrim(">})]");
  return later;
}

// Removes the notes in parentheses that follow a tombstone's or a sanitizer's frame.
void take_notes(StringRef& rest, LoggedFrame& frame) {
  for (StringRef note = skip_blanks(rest); note.starts_with("("); note = skip_blanks(rest)) {
    size_t size = 0;
    for (size_t depth = 0; size == 0 || depth > 0; ++size) {
      if (size == note.size()) {
        rest = note.drop_front(size);
        return;
      }
      depth += note[size] == '(';
      depth -= note[size] == ')';
    }
    rest = note.drop_front(size);
    if (note.consume_front_insensitive("(BuildId:")) {
      frame.build_id = skip_blanks(note).take_while(llvm::isHexDigit);
    } else if (uint32_t into = 0;
               !note.take_front(size - 1).rsplit('+').second.getAsInteger(10, into)) {
      frame.into_function = into;
    }
  }
}

// "0x1a" or "IL_001a".
struct Number {
  StringRef before;  // back to the previous number
  StringRef after;   // to the end of the line
  uint64_t value = 0;
  bool is_il_label = false;
};

std::optional<Number> first_number(StringRef text) {
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const bool is_hex = (text[at] | 0x20) == 'x' && text[at - 1] == '0';
    const bool is_label = text[at] == '_' && text.take_front(at).ends_with_insensitive("IL");
    if (!is_hex && !is_label) continue;
    const StringRef before = text.take_front(at - (is_hex ? 1 : 2));
    if (!before.empty() && llvm::isAlnum(before.back())) continue;
    StringRef after = text.drop_front(at + 1);
    if (const auto value = take_hex(after)) return Number{before, after, *value, is_label};
  }
  return std::nullopt;
}

// Each reader below leaves the text after its frame in `rest`.

std::optional<LoggedFrame> read_token_frame(const Number& token, StringRef& rest) {
  constexpr uint64_t method_table = 6;
  if (token.value >> 24 != method_table || token.is_il_label) return std::nullopt;
  const std::optional<Number> offset = first_number(token.after);
  if (!offset) return std::nullopt;
  const StringRef between = skip_blanks_back(offset->before);
  if (!offset->is_il_label && !between.ends_with("+") && !between.contains_insensitive("offset") &&
      !between.rtrim(":= ").ends_with_insensitive("IL") && !between.ltrim(",:;/").empty()) {
    return std::nullopt;
  }
  LoggedFrame frame{.kind = Kind::il_offset, .offset = offset->value, .token = token.value};
  rest = offset->after;
  StringRef before = skip_blanks_back(token.before);
  if (before.consume_back_insensitive(":token") || before.consume_back("!")) {
    frame.module = last_path(before);
    // One word, "in" or a translation of it, follows the method.
    frame.method = last_method(before.take_front(before.rfind(')') + 1));
  }
  if (frame.module.empty()) {
    frame.mvid =
        take_mvid(StringRef(token.before.data(), between.end() - token.before.data()), rest);
  }
  const bool is_identified =
      !frame.mvid.empty() || !frame.module.empty() || between == "+" || offset->is_il_label;
  return is_identified ? std::optional(frame) : std::nullopt;
}

std::optional<LoggedFrame> read_il_frame(const Number& number, StringRef& rest) {
  StringRef before = number.before;
  rest = number.after;
  const bool in_brackets = before.consume_back("[") && rest.consume_front("]");
  if (!in_brackets && !number.is_il_label) return std::nullopt;
  before = skip_blanks_back(skip_blanks_back(before).rtrim("+@"));
  LoggedFrame frame{.kind = Kind::il_offset, .offset = number.value, .method = last_method(before)};
  if (frame.method.empty()) return std::nullopt;
  // Mono goes on with " in <MVID>:0" or " in <MVID#AOTID>:0".
  constexpr size_t reach = 96;
  const StringRef tail = rest.take_front(reach);
  const size_t open = tail.find('<');
  const size_t close = tail.find(">:0");
  if (open < close && close != npos && !tail.take_front(open).contains('(')) {
    frame.mvid = last_mvid(tail.slice(open, close).split('#').first);
    rest = rest.drop_front(close + 3);
  }
  return frame;
}

std::optional<LoggedFrame> read_offset_frame(const Number& number, StringRef& rest) {
  StringRef before = skip_blanks_back(number.before);
  if (!before.consume_back("+")) return std::nullopt;
  before = skip_blanks_back(before);
  rest = number.after;
  LoggedFrame frame{.offset = number.value};
  if (before.ends_with(")")) {
    frame.kind = Kind::method_offset;
    frame.position = Position::after_call;
    frame.method = last_method(before);
    return frame.method.empty() ? std::nullopt : std::optional(frame);
  }
  if (before.consume_back_insensitive("!<BaseAddress>")) frame.position = Position::after_call;
  bool is_enclosed = before.consume_back("(");
  const StringRef module = last_path(before);
  if (module.empty()) return std::nullopt;
  frame.module = module;
  before = before.drop_back(module.size());
  is_enclosed |= before.ends_with("(") || before.ends_with("[");
  if (is_enclosed && (rest.consume_front(")") || rest.consume_front("]"))) take_notes(rest, frame);
  const StringRef index = before.substr(std::min(before.rfind('#'), before.size()));
  if (frame.position == Position::unknown &&
      (index.starts_with("#0 ") || index.starts_with("#00 "))) {
    frame.position = Position::instruction;
  }
  return frame;
}

// `rest` starts after a "#". A caller's pc has been stepped back already.
std::optional<LoggedFrame> read_tombstone_frame(StringRef& rest) {
  if (rest.empty() || !llvm::isDigit(rest.front())) return std::nullopt;
  rest = skip_blanks(rest.drop_while(llvm::isDigit));
  if (!rest.consume_front_insensitive("pc")) return std::nullopt;
  rest = skip_blanks(rest);
  rest.consume_front_insensitive("0x");
  const std::optional<uint64_t> pc = take_hex(rest);
  if (!pc) return std::nullopt;
  rest = skip_blanks(rest);
  const StringRef path = rest.take_until(llvm::isSpace).split(no_break_space).first;
  rest = rest.drop_front(path.size());
  // "base.apk!libshop.so" is a library that was mapped from inside its package.
  LoggedFrame frame{
      .position = Position::instruction, .offset = *pc, .module = path.substr(path.rfind('!') + 1)};
  take_notes(rest, frame);
  return frame;
}

// "ADDRESS SYMBOL (PATH)" ends the line. A call chain has a tab before each address, and gives file
// offsets. A sample without one has its event, "cycles:", before a process address.
std::optional<LoggedFrame> read_perf_frame(StringRef line) {
  const size_t open = line.ends_with(")") ? line.rfind(" (/") : npos;
  if (open == npos) return std::nullopt;
  StringRef path = line.slice(open + 2, line.size() - 1);
  const StringRef head = line.take_front(open);
  size_t start = head.rfind('\t') + 1;
  if (StringRef before = head; before.consume_back_insensitive(" [unknown]")) {
    start = before.rtrim().find_last_of(" \t") + 1;
  } else if (start == 0 && head.contains(": ")) {
    start = head.rfind(": ") + 1;
  }
  StringRef rest = skip_blanks(head.drop_front(start));
  const std::optional<uint64_t> address = take_hex(rest);
  if (!address || (!rest.empty() && rest.front() != ' ')) return std::nullopt;
  const bool is_sample =
      head.take_front(start).rtrim(' ').ends_with(":") && !head.take_front(start).contains('\t');
  LoggedFrame frame{.kind = is_sample ? Kind::process_address : Kind::file_offset,
                    .position = is_sample ? Position::instruction : Position::unknown,
                    .offset = *address,
                    .module = path,
                    .end = line.size()};
  // "-F +dsoff" puts the file offset after the path.
  auto [file, digits] = path.rsplit('+');
  if (digits.consume_front_insensitive("0x") && !digits.getAsInteger(16, frame.offset)) {
    frame.kind = Kind::file_offset;
    frame.module = file;
  }
  return frame;
}

}  // namespace

void find_frames(std::string_view line, std::vector<LoggedFrame>& out) {
  StringRef rest = skip_blanks_back(line);
  const auto add = [&](LoggedFrame frame, StringRef after) {
    frame.end = after.data() - line.data();
    out.push_back(frame);
    rest = after;
  };
  if (const std::optional<LoggedFrame> frame = read_perf_frame(rest)) return out.push_back(*frame);
  for (StringRef after = rest; after.contains('#');) {
    after = after.split('#').second;
    if (const std::optional<LoggedFrame> frame = read_tombstone_frame(after)) add(*frame, after);
  }
  while (const std::optional<Number> number = first_number(rest)) {
    rest = number->after;
    for (const auto read : {read_offset_frame, read_il_frame, read_token_frame}) {
      StringRef after;
      if (const std::optional<LoggedFrame> frame = read(*number, after)) {
        add(*frame, after);
        break;
      }
    }
  }
}

// PERF_RECORD_MMAP2 71/71: [0x7f3c10000(0x4000) @ 0x1000 08:01 1234 0]: r-xp /app/Shop.dll
std::optional<LoggedMapping> find_mapping(std::string_view line) {
  if (!StringRef(line).contains(") @ ")) return std::nullopt;
  const size_t record = StringRef(line).find_insensitive("PERF_RECORD_MMAP");
  if (record == npos) return std::nullopt;
  const auto [head, tail] = StringRef(line).drop_front(record).split(": [");
  auto [range, file] = tail.split("]: ");
  LoggedMapping mapping{.path = file.split(' ').second.rtrim()};
  const auto [process, thread] = head.split(' ').second.split('/');
  if (!llvm::to_integer(process, mapping.process, 10) ||
      !llvm::to_integer(thread, mapping.thread, 10)) {
    return std::nullopt;
  }
  const bool is_whole = !range.consumeInteger(0, mapping.start) && range.consume_front("(") &&
                        !range.consumeInteger(0, mapping.size) && range.consume_front(") @ ") &&
                        !range.consumeInteger(0, mapping.file_offset);
  return is_whole ? std::optional(mapping) : std::nullopt;
}

// shop 71/74 [002] 9041.250310: 250000 cycles:
std::optional<int64_t> find_sampled_id(std::string_view line) {
  std::optional<int64_t> id;
  for (StringRef rest = line; !(rest = rest.ltrim()).empty();) {
    const StringRef word = rest.take_until(llvm::isSpace);
    rest = rest.drop_front(word.size());
    const bool is_time =
        word.ends_with(":") && word.contains('.') && word.drop_back().ltrim("0123456789.").empty();
    if (is_time && id) return id;
    if (word.starts_with("[")) continue;  // the CPU
    int64_t number = 0;
    id = llvm::to_integer(word.split('/').first, number, 10) ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace aotscope
