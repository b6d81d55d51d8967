#include "debuginfo/source_link.h"

#include <algorithm>

#include "base/json.h"
#include "base/limits.h"
#include "base/url.h"

namespace aotscope {

SourceLink::SourceLink(Bytes json) {
  llvm::StringRef text = json.chars();
  text.consume_front("\xef\xbb\xbf");
  const llvm::json::Value root = parse_json(text);
  const llvm::json::Value* member = json_at(root, {"documents"});
  const llvm::json::Object* documents = member != nullptr ? member->getAsObject() : nullptr;
  if (documents == nullptr) return;
  for (const auto& [key, value] : *documents) {
    llvm::StringRef path = key;
    const bool is_prefix = path.consume_back("*");
    const auto url = value.getAsString();
    if (url && url->size() <= Limits::name_length) {
      rules_.push_back({path.str(), url->str(), is_prefix});
    }
  }
  std::ranges::sort(rules_, [](const Rule& a, const Rule& b) {
    if (a.path.size() != b.path.size()) return a.path.size() > b.path.size();
    return std::tie(a.is_prefix, a.path) < std::tie(b.is_prefix, b.path);
  });
}

std::string SourceLink::url_of(std::string_view path) const {
  for (const Rule& rule : rules_) {
    llvm::StringRef rest = path;
    if (!rest.consume_front_insensitive(rule.path) || (!rule.is_prefix && !rest.empty())) continue;
    std::string url = rule.url;
    if (const size_t star = url.find('*'); rule.is_prefix && star != std::string::npos) {
      std::string tail = rest.str();
      std::ranges::replace(tail, '\\', '/');
      url.replace(star, 1, url_encoded(tail));
    }
    return url;
  }
  return {};
}

}  // namespace aotscope
