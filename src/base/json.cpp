#include "base/json.h"

#include "base/limits.h"

namespace aotscope {
namespace {

bool nests_too_deeply(std::string_view text) {
  unsigned depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= Limits::nesting_depth; ++i) {
    const char character = text[i];
    if (character == '"') in_string = !in_string;
    if (in_string) {
      if (character == '\\') ++i;
    } else if (character == '{' || character == '[') {
      ++depth;
    } else if ((character == '}' || character == ']') && depth > 0) {
      --depth;
    }
  }
  return depth > Limits::nesting_depth;
}

}  // namespace

llvm::json::Value parse_json(std::string_view text) {
  if (nests_too_deeply(text)) return nullptr;
  return llvm::expectedToStdOptional(llvm::json::parse(text)).value_or(nullptr);
}

const llvm::json::Value* json_at(const llvm::json::Value& root,
                                 std::initializer_list<std::string_view> keys) {
  const llvm::json::Value* value = &root;
  for (const std::string_view key : keys) {
    const llvm::json::Object* object = value != nullptr ? value->getAsObject() : nullptr;
    value = object != nullptr ? object->get(key) : nullptr;
  }
  return value;
}

}  // namespace aotscope
