#pragma once

#include <initializer_list>
#include <string_view>

#include <llvm/Support/JSON.h>

namespace aotscope {

// Null if the text is not JSON, or if it nests so deeply that LLVM's parser would run out of stack.
llvm::json::Value parse_json(std::string_view text);

// Follows the keys of nested objects. Null if one is missing.
const llvm::json::Value* json_at(const llvm::json::Value& root,
                                 std::initializer_list<std::string_view> keys);

}  // namespace aotscope
