#include "nativeaot/demangler.h"

#include <algorithm>

#include "base/limits.h"

namespace aotscope::nativeaot {
namespace {

constexpr std::string_view separator = "__";
// Bounds the prefixes that are tried for each type.
constexpr size_t longest_type = 512;

// Types of the System namespace whose symbols have no prefix, and the names there.
constexpr std::pair<std::string_view, std::string_view> short_names[] = {
    {"Boolean", "Bool"},
    {"Char", "Char"},
    {"SByte", "Int8"},
    {"Byte", "UInt8"},
    {"Int16", "Int16"},
    {"UInt16", "UInt16"},
    {"Int32", "Int32"},
    {"UInt32", "UInt32"},
    {"Int64", "Int64"},
    {"UInt64", "UInt64"},
    {"IntPtr", "IntPtr"},
    {"UIntPtr", "UIntPtr"},
    {"Single", "Single"},
    {"Double", "Double"},
    {"Object", "Object"},
    {"String", "String"},
    {"__Canon", "System___Canon"}};

bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

void append_sanitized(std::string_view name, std::string& out) {
  for (const char c : name) {
    const bool kept = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    const bool continues_character = (c & 0xc0) == 0x80;
    if (!continues_character) out += kept ? c : '_';
  }
}

std::string mangle(const NamedType& type) {
  if (type.name_space == "System" && type.nest.size() == 1) {
    for (const auto& [name, mangled] : short_names) {
      if (name == type.nest[0]) return std::string(mangled);
    }
  }
  std::string_view assembly = type.assembly;
  std::string mangled = take(assembly, "System.Private.") ? "S_P_" : "";
  append_sanitized(assembly, mangled);
  if (!type.name_space.empty()) append_sanitized(type.name_space, mangled += '_');
  for (const std::string_view name : type.nest) append_sanitized(name, mangled += '_');
  return mangled;
}

}  // namespace

Demangler::Demangler() {
  for (const auto& [name, mangled] : short_names) add({.name_space = "System", .nest = {name}});
}

void Demangler::add(NamedType type) {
  std::string mangled = mangle(type);
  if (mangled.size() <= longest_type) types_.try_emplace(std::move(mangled), std::move(type));
}

// The longest known type that ends at a separator, a bracket or the end.
const NamedType* Demangler::take_known_type(std::string_view& text) const {
  const std::string_view head = text.substr(0, longest_type + separator.size());
  size_t end = std::min(head.find_first_of("<>"), head.size());
  for (; end != 0 && end != std::string_view::npos; end = head.rfind(separator, end - 1)) {
    const auto found = types_.find(head.substr(0, end));
    if (found == types_.end()) continue;
    text.remove_prefix(end);
    return &found->second;
  }
  return nullptr;
}

std::optional<std::string> Demangler::take_type(std::string_view& text, unsigned depth) const {
  const bool is_array = text.starts_with("__Array<") && take(text, "__Array");
  const NamedType* type = is_array ? nullptr : take_known_type(text);
  NamedType unknown;
  if (type == nullptr && !is_array) {
    // It keeps its mangled name. If that swallows the next argument, the count will be wrong.
    unknown.nest = {text.substr(0, text.find_first_of("<>"))};
    text.remove_prefix(unknown.nest[0].size());
    type = &unknown;
  }
  std::optional<std::vector<std::string>> arguments{std::in_place};
  if (!text.starts_with("<Pointer>") && !text.starts_with("<ByRef>")) {
    arguments = take_arguments(text, depth + 1);
  }
  if (!arguments || (is_array && arguments->size() != 1)) return std::nullopt;

  Text name;
  if (is_array) {
    name << arguments->front() << "[]";
  } else {
    type->spell(clr::TypeStyle::brief, *arguments, name);
  }
  while (take(text, "<Pointer>")) name << '*';
  return take(text, "<ByRef>") ? "ref " + name.str() : name.str();
}

// Empty if no list starts here, and nothing if it is malformed.
std::optional<std::vector<std::string>> Demangler::take_arguments(std::string_view& text,
                                                                  unsigned depth) const {
  std::vector<std::string> arguments;
  if (!take(text, "<")) return arguments;
  if (depth > Limits::nesting_depth) return std::nullopt;
  do {
    std::optional<std::string> argument = take_type(text, depth);
    if (!argument) return std::nullopt;
    arguments.push_back(std::move(*argument));
  } while (take(text, separator));
  if (!take(text, ">")) return std::nullopt;
  return arguments;
}

void Demangler::instantiate(std::string_view symbol, MethodName& method) const {
  if (!take(symbol, mangle(method.owner))) return;
  auto type_arguments = take_arguments(symbol, 0);
  std::string name(separator);
  append_sanitized(method.name, name);
  if (!type_arguments || !take(symbol, name)) return;
  if (type_arguments->size() == method.type_arguments.size()) {
    method.type_arguments = std::move(*type_arguments);
  }
  // A number may tell overloads apart.
  symbol.remove_prefix(std::min(symbol.find('<'), symbol.size()));
  auto method_arguments = take_arguments(symbol, 0);
  if (method_arguments && method_arguments->size() == method.method_arguments.size()) {
    method.method_arguments = std::move(*method_arguments);
  }
}

std::optional<MethodName> Demangler::method_name(std::string_view symbol) const {
  const NamedType* owner = take_known_type(symbol);
  auto type_arguments = take_arguments(symbol, 0);
  if (owner == nullptr || !type_arguments || !take(symbol, separator)) return std::nullopt;
  // A name that the compiler made may start with a bracket.
  const std::string_view name = symbol.substr(0, symbol.find('<', 1));
  symbol.remove_prefix(name.size());
  auto method_arguments = take_arguments(symbol, 0);
  if (!method_arguments || !symbol.empty()) return std::nullopt;
  return MethodName{.owner = *owner,
                    .type_arguments = std::move(*type_arguments),
                    .name = name == "_ctor" ? ".ctor" : (name == "_cctor" ? ".cctor" : name),
                    .method_arguments = std::move(*method_arguments)};
}

}  // namespace aotscope::nativeaot
