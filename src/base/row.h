#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/address.h"
#include "base/text.h"

namespace aotscope {

struct Field;

// An offset in code: hexadecimal in text, as in a listing, but a number in JSON.
struct HexOffset {
  uint32_t value;
};

// Named values that a view prints without knowing what they mean. This is how a runtime's own
// headers and tables reach `info` and `dump`. Keys are literals, and are the JSON field names.
class Row {
 public:
  using Value = std::variant<bool, int64_t, Hex, HexOffset, std::string, std::vector<std::string>,
                             std::vector<Row>>;

  // Out of line, because Row and Field each hold the other.
  Row();
  Row(const Row& other);
  Row(Row&& other) noexcept;
  Row& operator=(const Row& other);
  Row& operator=(Row&& other) noexcept;
  ~Row();

  Row& add(std::string_view key, bool flag);
  Row& add(std::string_view key, int64_t number);
  Row& add(std::string_view key, Hex number);
  Row& add(std::string_view key, HexOffset offset);
  Row& add(std::string_view key, std::string text);
  Row& add(std::string_view key, std::vector<std::string> texts);
  Row& add(std::string_view key, std::vector<Row> rows);
  Row& add(std::string_view key, std::string_view text) { return add(key, std::string(text)); }
  Row& add(std::string_view key, const char* text) { return add(key, std::string(text)); }
  template <typename Space>
  Row& add(std::string_view key, Address<Space> address) {
    return add(key, Hex{address.value});
  }
  template <std::integral T>
  Row& add(std::string_view key, T number) {
    return add(key, static_cast<int64_t>(number));
  }
  // A metadata token, with all eight digits.
  Row& add_token(std::string_view key, uint32_t token);
  Row& append(const Row& other);

  const std::vector<Field>& fields() const { return fields_; }
  const Value* find(std::string_view key) const;

 private:
  Row& add_value(std::string_view key, Value&& value);

  std::vector<Field> fields_;
};

struct Field {
  std::string_view key;
  Row::Value value;
};

using RowSink = std::function<void(const Row&)>;

}  // namespace aotscope
