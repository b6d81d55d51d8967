#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llvm::json {
class Value;
}

namespace aotscope::test {

// A parsed JSON value, behind a header that is cheap to compile. An accessor throws if the value
// is missing or of another type.
class Json {
 public:
  static Json parse(std::string_view text);

  bool has(std::string_view key) const;
  Json operator[](std::string_view key) const;
  std::vector<Json> items() const;
  std::string text() const;
  int64_t number() const;
  bool flag() const;
  // A string such as "0x1f".
  uint64_t hex() const;
  // Compact, with sorted keys.
  std::string dump() const;

 private:
  explicit Json(std::shared_ptr<const llvm::json::Value> value) : value_(std::move(value)) {}

  std::shared_ptr<const llvm::json::Value> value_;
};

}  // namespace aotscope::test
