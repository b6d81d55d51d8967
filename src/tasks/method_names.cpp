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
      by_reference |= text.consume_front(modifier);
    }
    if (text.starts_with("(")) word = "ValueTuple";
    while (!text.empty() && text.front() != ' ') read_part(text);
    if (by_reference) shape += '&';
    for (const auto& [type, keyword] : type_keywords) {
      if (std::string_view(word) == keyword) word = type;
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

  // A trace shows "T" where the compiled body has a real type, and nothing for a function pointer.
  bool is_placeholder() const {
    return word.size() <= 1 || (word[0] == 'T' && !llvm::isLower(word[1]));
  }
};

enum class Fit : uint8_t { none, placeholders, other_case, exact };

Fit fit_of_parameters(StringRef logged, StringRef spelled) {
  if (logged.empty() != spelled.empty()) return Fit::none;
  Fit fit = Fit::exact;
  while (true) {
    const Parameter theirs(take_item(logged));
    const Parameter ours(take_item(spelled));
    if (!theirs.word.equals_insensitive(ours.word) || theirs.shape != ours.shape) {
      const bool stands_for = theirs.word.empty() || ours.word == "delegate" ||
                              (theirs.is_placeholder() && ours.shape.ends_with(theirs.shape));
      if (!stands_for) return Fit::none;
      fit = Fit::placeholders;
    }
    const bool more = logged.consume_front(",");
    if (more != spelled.consume_front(",")) return Fit::none;
    if (!more) return fit;
  }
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
    if (logged.parameters && spelled.parameters) {
      fit = std::min(fit, fit_of_parameters(*logged.parameters, *spelled.parameters));
    }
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
  // A runtime shows "Main" for the MoveNext of its state machine "<Main>d__0".
  const std::string key = key_of(Signature(logged).path);
  const StringRef member = StringRef(key).substr(key.rfind('.') + 1).split('`').first;
  return StringRef(key_of(Signature(spelled).path)).contains_insensitive(member);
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
