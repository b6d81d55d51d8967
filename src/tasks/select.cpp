#include "tasks/select.h"

#include <atomic>
#include <charconv>
#include <map>
#include <set>

#include <fnmatch.h>
#include <llvm/ADT/StringRef.h>

#include "base/parallel.h"

namespace aotscope {
namespace {

// A name without its parameters and type arguments.
std::string bare_name(std::string_view name) {
  std::string bare;
  int depth = 0;
  for (const char c : name.substr(0, name.find('('))) {
    if (c == '<' && (depth > 0 || (!bare.empty() && bare.back() != '.'))) ++depth;
    if (depth == 0) bare += c;
    if (c == '>' && depth > 0) --depth;
  }
  return bare;
}

class Selector {
 public:
  explicit Selector(const std::string& text)
      : text_(text),
        ignore_case_(llvm::StringRef(text).lower() == text),
        has_dot_(text.find('.') != std::string::npos) {
    if (text.starts_with('@')) {
      const std::optional<uint64_t> number = parse_hex(std::string_view(text).substr(1));
      if (!number) throw_unusable("'{}' is not an address; write it as @0x1265b0", text);
      address_ = Rva(*number);
    } else if (llvm::StringRef(text).starts_with_insensitive("0x")) {
      token_ = parse_hex(text);
    }
    if (text.find_first_of("*?") == std::string::npos) return;
    // Brackets are arrays here, not character classes.
    for (const char c : text) glob_.append(c == '[' || c == '\\' ? 1 : 0, '\\').push_back(c);
  }

  const std::optional<Rva>& address() const { return address_; }
  bool needs_name() const { return !address_ && !token_; }

  bool matches(const Method& method, const std::string& name) const {
    if (address_) return method.offset_of(*address_).has_value();
    if (token_) return method.token == token_;
    // "byte*" and "int?" are also parts of names.
    if (is_part_of(name)) return true;
    // "List.Add" is also meant for List<T>.Add.
    if (has_dot_ && name.find(">.") != std::string::npos && is_part_of(bare_name(name)))
      return true;
    if (glob_.empty()) return false;
    return glob_matches(name) || glob_matches(name.substr(0, name.find('(')));
  }

 private:
  bool is_part_of(llvm::StringRef name) const {
    return ignore_case_ ? name.contains_insensitive(text_) : name.contains(text_);
  }

  bool glob_matches(const std::string& name) const {
    return ::fnmatch(glob_.c_str(), name.c_str(), ignore_case_ ? FNM_CASEFOLD : 0) == 0;
  }

  std::string text_;
  bool ignore_case_;
  bool has_dot_;
  std::string glob_;
  std::optional<Rva> address_;
  std::optional<uint64_t> token_;
};

// Empty if the name is damaged.
void spell(const Image& image, const Method& method, Diagnostics& diagnostics, Text& name) {
  name.clear();
  if (!diagnostics.attempt(image.identity().path, [&] { image.spell_name(method, name); })) {
    name.clear();
  }
}

// Takes the short way for addresses alone, which doesn't list the image's methods.
std::vector<Method> choose_by_address(const Image& image, std::span<const Selector> selectors,
                                      std::span<std::atomic<bool>> matched) {
  std::map<Rva, Method> found;
  for (size_t i = 0; i < selectors.size(); ++i) {
    if (const std::optional<Method> method = image.method_at(*selectors[i].address())) {
      matched[i] = true;
      found.emplace(method->address, *method);
    }
  }
  std::vector<Method> chosen;
  for (const auto& [address, method] : found) chosen.push_back(method);
  return chosen;
}

std::vector<Method> choose(const Image& image, std::span<const Selector> selectors,
                           std::span<std::atomic<bool>> matched, unsigned jobs,
                           Diagnostics& diagnostics) {
  if (std::ranges::all_of(selectors, [](const Selector& s) { return s.address().has_value(); })) {
    return choose_by_address(image, selectors, matched);
  }
  const bool needs_names = std::ranges::any_of(selectors, &Selector::needs_name);
  const std::span<const Method> methods = image.methods();
  constexpr size_t methods_worth_a_thread = 2000;
  jobs =
      static_cast<unsigned>(std::clamp<size_t>(methods.size() / methods_worth_a_thread, 1, jobs));
  std::vector<uint8_t> wanted(methods.size());
  run_workers(jobs, [&](unsigned worker) {
    Text spelled;
    std::string name;
    for (size_t m = methods.size() * worker / jobs; m < methods.size() * (worker + 1) / jobs; ++m) {
      if (needs_names) spell(image, methods[m], diagnostics, spelled);
      name = spelled.view();
      for (size_t i = 0; i < selectors.size(); ++i) {
        if (!selectors[i].matches(methods[m], name)) continue;
        wanted[m] = 1;
        matched[i].store(true, std::memory_order_relaxed);
      }
    }
  });
  std::vector<Method> chosen;
  for (size_t m = 0; m < methods.size(); ++m) {
    if (wanted[m] != 0) chosen.push_back(methods[m]);
  }
  return chosen;
}

// Compares the selector with as many of each name's last parts as it has itself.
std::vector<std::string> near_names(std::span<const std::shared_ptr<const Image>> images,
                                    std::string_view selector, Diagnostics& diagnostics) {
  constexpr size_t most = 5;
  const std::string wanted = bare_name(selector);
  const auto tolerance = static_cast<unsigned>(std::min<size_t>(wanted.size() / 4 + 1, 4));
  std::set<std::pair<unsigned, std::string>> best;
  Text name;
  for (const auto& image : images) {
    std::span<const Method> methods;
    diagnostics.attempt(image->identity().path, [&] { methods = image->methods(); });
    for (const Method& method : methods) {
      spell(*image, method, diagnostics, name);
      const std::string bare = bare_name(name.view());
      size_t dot = bare.size();
      for (auto parts = std::ranges::count(wanted, '.') + 1; parts > 0 && dot + 1 > 1; --parts) {
        dot = bare.rfind('.', dot - 1);
      }
      const unsigned distance =
          llvm::StringRef(bare).substr(dot + 1).edit_distance_insensitive(wanted, true, tolerance);
      if (distance > tolerance) continue;
      best.emplace(distance, name.view().substr(0, name.view().find('(')));
      if (best.size() > most) best.erase(std::prev(best.end()));
    }
  }
  std::vector<std::string> names;
  for (const auto& [distance, near] : best) names.push_back(near);
  return names;
}

}  // namespace

std::optional<uint64_t> parse_hex(std::string_view text) {
  if (llvm::StringRef(text).starts_with_insensitive("0x")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

SelectorResult select_methods(std::span<const std::shared_ptr<const Image>> images,
                              std::span<const std::string> selectors, unsigned jobs,
                              Diagnostics& diagnostics) {
  SelectorResult result;
  const std::vector<Selector> parsed(selectors.begin(), selectors.end());
  std::vector<std::atomic<bool>> matched(parsed.size());
  for (const auto& image : images) {
    if (parsed.empty()) {
      result.selections.emplace_back(image);
      continue;
    }
    diagnostics.attempt(image->identity().path, [&] {
      std::vector<Method> chosen = choose(*image, parsed, matched, jobs, diagnostics);
      if (!chosen.empty()) result.selections.emplace_back(image, std::move(chosen));
    });
  }
  for (size_t i = 0; i < parsed.size(); ++i) {
    if (matched[i]) continue;
    result.misses.push_back({selectors[i], parsed[i].needs_name()
                                               ? near_names(images, selectors[i], diagnostics)
                                               : std::vector<std::string>()});
  }
  return result;
}

}  // namespace aotscope
