#include "tasks/size_names.h"

#include <atomic>

#include "base/parallel.h"

namespace aotscope {
namespace {

constexpr size_t npos = std::string_view::npos;

// The dot before a member's name, which may itself start with one, as ".ctor" does.
size_t last_dot(std::string_view erased) {
  const size_t dot = erased.rfind('.');
  return dot != npos && dot > 0 && erased[dot - 1] == '.' ? dot - 1 : dot;
}

}  // namespace

std::string erase_arguments(std::string_view name) {
  std::string erased;
  erased.reserve(name.size());
  size_t depth = 0;
  size_t tuple_depth = 0;
  bool erasing = false;
  for (const char c : name) {
    if (depth == 0 && c == '(') break;
    if (c == '<' && depth++ == 0) {
      erasing = !erased.empty() && erased.back() != '.';
      erased += c;
    } else if (c == '>' && depth > 0 && --depth == 0) {
      erasing = false;
      erased += c;
    } else if (!erasing || (c == ',' && depth == 1 && tuple_depth == 0)) {
      erased += c;
    } else if (c == '(' || c == '[') {
      ++tuple_depth;
    } else if (c == ')' || c == ']') {
      --tuple_depth;
    }
  }
  return erased;
}

template <typename Visit>
void OwnerNames::for_each(Visit visit) {
  constexpr size_t batch = 1024;
  const size_t count = names_.size() - 1;
  std::atomic<size_t> next = 0;
  run_workers(std::min<size_t>(jobs_, count / batch + 1), [&](unsigned) {
    Text buffer;
    for (size_t first; (first = next.fetch_add(batch)) < count;) {
      for (size_t index = first; index < std::min(first + batch, count); ++index)
        visit(index, buffer);
    }
  });
}

OwnerNames::OwnerNames(const Image& image, Diagnostics& diagnostics, unsigned jobs) : jobs_(jobs) {
  const std::string& path = image.identity().path;
  diagnostics.attempt(path, [&] { definitions_ = image.definitions(); });
  diagnostics.attempt(path, [&] { methods_ = image.methods(); });
  names_.resize(methods_.size() + definitions_.count + 1);
  for_each([&](size_t index, Text& name) {
    diagnostics.attempt(path, [&] {
      name.clear();
      if (index < methods_.size()) {
        image.spell_name(methods_[index], name);
      } else {
        image.spell_definition(definitions_.first_token + (index - methods_.size()), name);
      }
      names_[index].method = name.view();
    });
  });
}

void OwnerNames::take_apart(std::span<const std::string> namespaces) {
  namespaces_.insert(namespaces.begin(), namespaces.end());
  for_each(
      [&](size_t index, Text&) { names_[index].erased = erase_arguments(names_[index].method); });
  if (namespaces_.empty()) {
    for (const Names& names : names_)
      types_.insert(std::string_view(names.erased).substr(0, last_dot(names.erased)));
  }
  for_each([&](size_t index, Text&) {
    Names& names = names_[index];
    split(names);
    if (index >= methods_.size()) {
      names.generic = names.method;
    } else if (const Method& method = methods_[index]; method.module == 0 && method.token) {
      names.generic = of({.definition = *method.token}).method;
    }
    if (names.generic.empty())
      names.generic = names.method.starts_with(names.erased) ? names.method : names.erased;
  });
}

void OwnerNames::split(Names& names) const {
  const std::string_view name = names.erased;
  const size_t member = last_dot(name);
  if (member == npos) return;
  size_t start = 0;  // of the outermost type's own name
  for (size_t dot = name.find('.'); dot < member; dot = name.find('.', dot + 1)) {
    const std::string_view prefix = name.substr(0, dot);
    if (prefix.ends_with('>') || types_.contains(prefix)) break;
    if (namespaces_.empty() || namespaces_.contains(prefix)) start = dot + 1;
  }
  // Java joins a nested class to its outer one with a dollar sign.
  names.type = name.substr(0, name.find_first_of(".$", start + 1));
  names.name_space = start == 0 ? "[global]" : name.substr(0, start - 1);
}

const OwnerNames::Names& OwnerNames::of(const ExtentOwner& owner) const {
  if (owner.method < methods_.size()) return names_[owner.method];
  const uint32_t index = owner.definition - definitions_.first_token;
  return index < definitions_.count ? names_[methods_.size() + index] : names_.back();
}

}  // namespace aotscope
