#include "base/row.h"

#include "base/format.h"

namespace aotscope {

Row::Row() = default;
Row::Row(const Row&) = default;
Row::Row(Row&&) noexcept = default;
Row& Row::operator=(const Row&) = default;
Row& Row::operator=(Row&&) noexcept = default;
Row::~Row() = default;

Row& Row::add(std::string_view key, bool flag) { return add_value(key, flag); }

Row& Row::add(std::string_view key, int64_t number) { return add_value(key, number); }

Row& Row::add(std::string_view key, Hex number) { return add_value(key, number); }

Row& Row::add(std::string_view key, HexOffset offset) { return add_value(key, offset); }

Row& Row::add(std::string_view key, std::string text) { return add_value(key, std::move(text)); }

Row& Row::add(std::string_view key, std::vector<std::string> texts) {
  return add_value(key, std::move(texts));
}

Row& Row::add(std::string_view key, std::vector<Row> rows) {
  return add_value(key, std::move(rows));
}

Row& Row::add_token(std::string_view key, uint32_t token) {
  return add(key, format("{:#010x}", token));
}

Row& Row::add_value(std::string_view key, Value&& value) {
  constexpr size_t usual_fields = 8;
  if (fields_.empty()) fields_.reserve(usual_fields);
  fields_.push_back({key, std::move(value)});
  return *this;
}

Row& Row::append(const Row& other) {
  fields_.insert(fields_.end(), other.fields_.begin(), other.fields_.end());
  return *this;
}

const Row::Value* Row::find(std::string_view key) const {
  const auto found = std::ranges::find(fields_, key, &Field::key);
  return found == fields_.end() ? nullptr : &found->value;
}

}  // namespace aotscope
