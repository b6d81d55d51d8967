#include "tasks/method_names.h"

#include <algorithm>
#include <optional>
#include <string>

#include <llvm/ADT/StringExtras.h>

#include "image/source_map.h"
#include "image/type_keywords.h"

namespace aotscope {
namespace {

using llvm::StringRef;

bool opens(char c) { return c == '<' || c == '[' || c == '('; }
bool closes(char c) { return c == '>' || c == ']' || c == ')'; }
bool is_word_part(char c) { return llvm::isAlnum(c) || c == '_' || static_cast<uint8_t>(c) > 0x7f; }

// Removes one item of a list from the front of `text`, and leaves the comma or bracket after it.
StringRef take_item(StringRef& text) {
  size_t at = 0;
  for (size_t depth = 0; at < text.size(); ++at) {
    if (depth == 0 && (text[at] == ',' || closes(text[at]))) break;
    depth += opens(text[at]);
    depth -= closes(text[at]);
  }
  const StringRef item = text.take_front(at);
  text = text.drop_front(at);
  return item;
}

// Removes a list in brackets from the front of `text`, and counts its items.
unsigned skip_list(StringRef& text) {
  unsigned count = 0;
  do {
    text = text.drop_front();
    take_item(text);
    ++count;
  } while (text.starts_with(","));
  text = text.substr(1);
  return count;
}

struct Signature {
  StringRef path;                       // such as "Shop.Cart.Total"
  std::optional<StringRef> parameters;  // without the parentheses

  explicit Signature(StringRef name) : path(name) {
    const size_t open = name.ends_with(")") ? opening_bracket(name) : StringRef::npos;
    if (open == StringRef::npos) return;
    path = name.take_front(open).rtrim();
    parameters = name.slice(open + 1, name.size() - 1).trim();
  }
};

// A path with dots between its parts, and without generic arguments. A method keeps their number.
// A type can't: Mono lists all of a nest's arguments after the innermost type.
std::string key_of(StringRef path) {
  std::string key;
  while (!path.empty()) {
    const char c = path.front();
    // The "<" of a compiler-made name, such as "<Main>b__0", follows no word.
    if (c == '[' || (c == '<' && !key.empty() && is_word_part(key.back()))) {
      const unsigned count = skip_list(path);
      if (path.empty()) key += '`' + std::to_string(count);
    } else if (path.consume_front("`")) {
      path = path.drop_while(llvm::isDigit);
    } else {
      key += c == '+' || c == '/' || c == ':' ? '.' : c;
      path = path.drop_front(path.starts_with("::") ? 2 : 1);
    }
  }
  return key;
}

size_t hash_of(StringRef key) { return std::hash<std::string>()(key.lower()); }

// A parameter's type as a trace shows it: the last word of its name, and what it is a pointer to.
struct Parameter {
  StringRef word;
  std::string shape;  // "[" for each array, "*" for each pointer, "&" for a reference

  explicit Parameter(StringRef text) {
    text = text.trim();
    bool by_reference = false;
    for (const StringRef modifier : {"ref ", "out ", "in ", "readonly "}) {
      by_reference |= text.consume_front_insensitive(modifier);
    }
    if (text.starts_with("(")) word = "ValueTuple";
    while (!text.empty() && text.front() != ' ') read_part(text);
    if (by_reference) shape += '&';
    for (const auto& [type, keyword] : type_keywords) {
      if (word.equals_insensitive(keyword)) word = type;
    }
  }

  void read_part(StringRef& text) {
    const char c = text.front();
    if (is_word_part(c)) {
      word = text.take_while(is_word_part);
      text = text.drop_front(word.size());
    } else if (opens(c)) {
      if (text.starts_with("[]") || text.starts_with("[,")) shape += '[';
      skip_list(text);
    } else {
      if (c == '?') word = "Nullable";
      if (c == '*' || c == '&') shape += c;
      text = c == '`' ? text.drop_front().drop_while(llvm::isDigit) : text.drop_front();
    }
  }

  bool is_built_in() const {
    return std::ranges::any_of(
        type_keywords, [&](const auto& known) { return word.equals_insensitive(known.first); });
  }
};

// Whether a type is among the generic arguments in a path, at any level of its nest.
bool is_generic_argument(const Parameter& type, StringRef path) {
  for (size_t at = 1; at < path.size(); ++at) {
    if (!(path[at] == '<' || path[at] == '[') || !is_word_part(path[at - 1])) continue;
    StringRef list = path.drop_front(at + 1);
    do {
      if (Parameter(take_item(list)).word.equals_insensitive(type.word)) return true;
    } while (list.consume_front(","));
    at = path.size() - list.size();
  }
  return false;
}

// A trace shows a generic parameter where the compiled body has the argument. It lists the names of
// a method's parameters but not those of a type's, which may have any.
bool stands_for(const Parameter& theirs, StringRef logged_path, const Parameter& ours,
                StringRef spelled_path) {
  if (theirs.word.empty() || ours.word == "delegate") return true;  // a function pointer
  if (theirs.is_built_in() || !ours.shape.ends_with(theirs.shape)) return false;
  return is_generic_argument(theirs, logged_path) || is_generic_argument(ours, spelled_path);
}

enum class Fit : uint8_t { none, placeholders, other_case, exact };

Fit fit_of_parameters(const Signature& in_log, const Signature& in_image) {
  if (!in_log.parameters || !in_image.parameters) return Fit::exact;
  StringRef logged = *in_log.parameters;
  StringRef spelled = *in_image.parameters;
  if (logged.empty() != spelled.empty()) return Fit::none;
  Fit fit = Fit::exact;
  while (true) {
    const Parameter theirs(take_item(logged));
    const Parameter ours(take_item(spelled));
    if (!theirs.word.equals_insensitive(ours.word) || theirs.shape != ours.shape) {
      if (!stands_for(theirs, in_log.path, ours, in_image.path)) return Fit::none;
      fit = Fit::placeholders;
    }
    const bool more = logged.consume_front(",");
    if (more != spelled.consume_front(",")) return Fit::none;
    if (!more) return fit;
  }
}

// A log's prefix may touch the name, as in "stderr:Shop.Cart.Pay()", and the marks that end one
// stand inside names too. These are the name as it is and then its likely ends, the longest first.
std::vector<StringRef> readings_of(StringRef name) {
  constexpr size_t most_readings = 8;
  const StringRef path = Signature(name).path;
  std::vector<StringRef> readings;
  // Each keeps the member and its type.
  for (size_t at = path.find_last_of(".:");
       at != StringRef::npos && at > 1 && readings.size() < most_readings;) {
    --at;
    if (StringRef(":|])}>,*").contains(path[at - 1]) && is_word_part(path[at]) &&
        !path.take_front(at).ends_with("::")) {
      readings.insert(readings.begin(), name.drop_front(at));
    }
  }
  readings.insert(readings.begin(), name);
  return readings;
}

// The method that the compiler made a state machine from: "Shop.Cart.Lines" for the key
// "Shop.Cart.<Lines>d__13.MoveNext", or for Visual Basic's
// "Shop.Cart.VB$StateMachine_13_Lines.MoveNext".
std::optional<std::string> state_machine_origin(StringRef key) {
  if (auto [type, rest] = key.split("VB$StateMachine_"); !rest.empty()) {
    return type.str() + rest.split('_').second.split('.').first.str();
  }
  const size_t close = key.rfind(">d");
  const size_t open = close == StringRef::npos ? close : opening_bracket(key.take_front(close + 1));
  if (open == StringRef::npos) return std::nullopt;
  std::string member = key.slice(open + 1, close).str();
  std::ranges::replace(member, '-', '.');  // of an interface's method
  return key.take_front(open).str() + member;
}

bool is_same_method(StringRef logged, const Signature& spelled) {
  const std::string key = key_of(spelled.path);
  if (const Signature whole(logged); StringRef(key).equals_insensitive(key_of(whole.path))) {
    return fit_of_parameters(whole, spelled) != Fit::none;
  }
  // A runtime shows an async method in place of its MoveNext, and "Lines()+MoveNext()" for an
  // iterator's.
  const std::optional<std::string> origin = state_machine_origin(key);
  const std::string shown = key_of(logged.split('(').first.rtrim());
  return origin && StringRef(shown).split('`').first.equals_insensitive(*origin);
}

}  // namespace

MethodNames::MethodNames(const Image& image, Scope scope, Diagnostics& diagnostics)
    : image_(image), scope_(scope) {
  const Definitions range = scope == Scope::definitions
                                ? image.definitions()
                                : Definitions{0, static_cast<uint32_t>(image.methods().size())};
  Text name;
  for (uint32_t id = range.first_token; id - range.first_token < range.count; ++id) {
    diagnostics.attempt(image.identity().path, [&] {
      spell(id, name);
      entries_.push_back({hash_of(key_of(Signature(name.view()).path)), id});
      const std::string_view mangled = linkage_name(id);
      if (!mangled.empty()) entries_.push_back({hash_of(key_of(mangled)), id});
    });
  }
  std::ranges::sort(entries_);
}

std::vector<uint32_t> MethodNames::find(std::string_view name) const {
  for (const StringRef reading : readings_of(name)) {
    if (std::vector<uint32_t> matches = find_whole(reading); !matches.empty()) return matches;
  }
  return {};
}

std::vector<uint32_t> MethodNames::find_whole(std::string_view name) const {
  const Signature logged(name);
  const std::string key = key_of(logged.path);
  std::vector<uint32_t> best;
  Fit best_fit = Fit::placeholders;
  Text text;
  for (const Entry& entry :
       std::ranges::equal_range(entries_, hash_of(key), {}, &Entry::key_hash)) {
    spell(entry.id, text);
    const Signature spelled(text.view());
    const std::string spelled_key = key_of(spelled.path);
    Fit fit = linkage_name(entry.id) == name || spelled_key == key ? Fit::exact
              : StringRef(spelled_key).equals_insensitive(key)     ? Fit::other_case
                                                                   : Fit::none;
    fit = std::min(fit, fit_of_parameters(logged, spelled));
    if (fit > best_fit) best.clear();
    best_fit = std::max(best_fit, fit);
    if (fit == best_fit && (best.empty() || best.back() != entry.id)) best.push_back(entry.id);
  }
  return best;
}

void MethodNames::spell(uint32_t id, Text& out) const {
  out.clear();
  if (scope_ == Scope::definitions) return image_.spell_definition(id, out);
  image_.spell_name(image_.methods()[id], out);
}

std::string_view MethodNames::linkage_name(uint32_t id) const {
  const SourceMap* sources = scope_ == Scope::bodies ? image_.source_map() : nullptr;
  return sources != nullptr ? sources->linkage_name(image_.methods()[id]) : "";
}

bool may_be_same_method(std::string_view logged, std::string_view spelled) {
  return std::ranges::any_of(readings_of(logged), [&](StringRef reading) {
    return is_same_method(reading, Signature(spelled));
  });
}

size_t opening_bracket(std::string_view text) {
  size_t depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    depth += closes(text[at]);
    if (depth == 0) break;
    if (opens(text[at]) && --depth == 0) return at;
  }
  return std::string_view::npos;
}

}  // namespace aotscope
