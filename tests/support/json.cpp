#include "support/json.h"

#include <stdexcept>

#include <llvm/Support/JSON.h>

namespace aotscope::test {
namespace {

template <typename Found>
Found required(Found found, const Json& json, const std::string& wanted) {
  if (!found) throw std::runtime_error("expected " + wanted + " in " + json.dump().substr(0, 500));
  return found;
}

}  // namespace

Json Json::parse(std::string_view text) {
  llvm::Expected<llvm::json::Value> parsed = llvm::json::parse(text);
  if (!parsed) throw std::runtime_error(llvm::toString(parsed.takeError()));
  return Json(std::make_shared<llvm::json::Value>(std::move(*parsed)));
}

bool Json::has(std::string_view key) const {
  return required(value_->getAsObject(), *this, "an object")->get(key) != nullptr;
}

Json Json::operator[](std::string_view key) const {
  const auto* object = required(value_->getAsObject(), *this, "an object");
  return Json({value_, required(object->get(key), *this, std::string(key))});
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  for (const auto& item : *required(value_->getAsArray(), *this, "an array")) {
    items.push_back(Json({value_, &item}));
  }
  return items;
}

std::string Json::text() const { return required(value_->getAsString(), *this, "a string")->str(); }

int64_t Json::number() const { return *required(value_->getAsInteger(), *this, "a number"); }

bool Json::flag() const { return *required(value_->getAsBoolean(), *this, "true or false"); }

uint64_t Json::hex() const {
  required(text().starts_with("0x"), *this, "a hex string");
  return std::stoull(text(), nullptr, 16);
}

std::string Json::dump() const {
  std::string text;
  llvm::raw_string_ostream(text) << *value_;
  return text;
}

}  // namespace aotscope::test
