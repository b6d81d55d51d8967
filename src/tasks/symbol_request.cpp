#include "tasks/symbol_request.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include "tasks/select.h"
#include "tasks/symbol_module.h"

namespace aotscope {
namespace {

using llvm::StringRef;
using Form = SymbolRequest::Form;
using Subject = SymbolRequest::Subject;

// Skips white space, byte order marks and the no-break spaces of text copied from a web page.
bool consume_space(StringRef& text) {
  if (text.empty() || !llvm::isSpace(text.front())) {
    return text.consume_front("\xef\xbb\xbf") || text.consume_front("\xc2\xa0");
  }
  text = text.drop_front();
  return true;
}

// Removes the first word from `text`. Quotes hold a word with spaces together.
std::optional<StringRef> take_word(StringRef& text) {
  while (consume_space(text)) continue;
  if (text.empty()) return std::nullopt;
  const StringRef start = text;
  const char first = text.front();
  const size_t close = first == '"' || first == '\'' ? text.find(first, 1) : StringRef::npos;
  if (close != StringRef::npos) {
    text = text.drop_front(close + 1);
    return start.slice(1, close);
  }
  size_t size = 0;
  for (; !text.empty() && !consume_space(text); ++size) text = text.drop_front();
  return start.take_front(size).rtrim(",;");
}

std::optional<Subject> subject_of(StringRef word) {
  if (word.equals_insensitive("CODE")) return Subject::code;
  if (word.equals_insensitive("DATA")) return Subject::data;
  if (word.equals_insensitive("FRAME")) return Subject::frame;
  return std::nullopt;
}

bool is_file(StringRef word) {
  return !word.empty() && !word.contains('\0') && llvm::sys::fs::is_regular_file(word);
}

// The module that a word names, after any prefix such as "FILE:" or "[12:00]". Empty if it is none.
StringRef module_in(StringRef word, bool is_surely_one = false) {
  const size_t prefix_end = word.find_last_of(":|]");
  const bool is_drive = prefix_end == 1 && word.substr(1).starts_with(":\\");
  if (prefix_end != StringRef::npos && !is_drive && !is_file(word.split('!').first)) {
    word = word.substr(prefix_end + 1);
  }
  return is_surely_one || has_module_extension(word) || is_file(word) ? word : StringRef();
}

SymbolRequest read_query(StringRef word, RequestSyntax syntax) {
  if (const auto address = parse_address(word, syntax.always_hex)) {
    return {.form = Form::address, .number = *address};
  }
  const auto [head, tail] = word.rsplit('+');
  const std::optional<uint64_t> offset = parse_address(tail);
  if (offset && head.starts_with_insensitive("0x")) {
    const std::optional<uint64_t> token = parse_hex(head);
    if (!token || std::max(*token, *offset) > UINT32_MAX) return {.form = Form::unreadable};
    return {.form = Form::token, .number = *token, .offset = *offset};
  }
  if (const StringRef module = offset ? module_in(head) : ""; !module.empty()) {
    return {.form = Form::address, .module = module, .number = *offset};
  }
  if (word.empty() || llvm::isDigit(word.front())) return {.form = Form::unreadable};
  return {.form = Form::name, .name = offset ? head : word, .offset = offset.value_or(0)};
}

// How surely a word is the query and not part of a prefix or a comment.
enum class Rank : uint8_t { any_word, number, hex_number };

Rank rank_of(StringRef word, const SymbolRequest& query) {
  if (query.form != Form::address && query.form != Form::token) return Rank::any_word;
  return word.contains_insensitive("0x") ? Rank::hex_number : Rank::number;
}

}  // namespace

SymbolRequest parse_symbol_request(std::string_view line, RequestSyntax syntax) {
  // Nearly every line of a long stream is one address.
  if (line.starts_with("0x") && line.ends_with('\n') && syntax.has_default_module) {
    uint64_t address = 0;
    const auto [end, error] = std::from_chars(&line[2], &line.back(), address, 16);
    if (error == std::errc() && end == &line.back()) {
      return {.form = Form::address, .number = address};
    }
  }
  SymbolRequest request;
  Rank best = Rank::any_word;
  StringRef before[2];  // the two words before this one, the nearer first
  StringRef before_query[2];
  StringRef rest = line;
  for (std::optional<StringRef> word; best != Rank::hex_number && (word = take_word(rest));) {
    const SymbolRequest query = read_query(*word, syntax);
    if (const Rank rank = rank_of(*word, query); rank >= best) {
      best = rank;
      request = query;
      std::ranges::copy(before, before_query);
    }
    before[1] = std::exchange(before[0], *word);
  }
  bool follows_module = false;
  if (request.module.empty() && !subject_of(before_query[0])) {
    request.module = module_in(before_query[0], !syntax.has_default_module);
    follows_module = !request.module.empty();
  }
  request.subject = subject_of(before_query[follows_module ? 1 : 0]).value_or(Subject::code);
  return request;
}

std::optional<uint64_t> parse_address(std::string_view text, bool always_hex) {
  if (always_hex || text.starts_with('0') || !std::ranges::all_of(text, llvm::isDigit)) {
    return parse_hex(text);
  }
  uint64_t value = 0;
  return llvm::to_integer(text, value, 10) ? std::optional(value) : std::nullopt;
}

}  // namespace aotscope
