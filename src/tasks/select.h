#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "image/image.h"

namespace aotscope {

// The chosen methods of one image, by address.
class Selection {
 public:
  explicit Selection(std::shared_ptr<const Image> image) : image_(std::move(image)) {}
  Selection(std::shared_ptr<const Image> image, std::vector<Method> methods)
      : image_(std::move(image)), chosen_(std::move(methods)) {}

  const Image& image() const { return *image_; }
  std::span<const Method> methods() const { return chosen_ ? *chosen_ : image_->methods(); }

 private:
  std::shared_ptr<const Image> image_;
  std::optional<std::vector<Method>> chosen_;
};

struct SelectorMiss {
  std::string selector;
  std::vector<std::string> near_names;
};

struct SelectorResult {
  std::vector<Selection> selections;  // one for each image with a match
  std::vector<SelectorMiss> misses;
};

// A selector is part of a name, a glob, a token (0x06000123) or an address (@0x1265b0). Letter case
// is ignored unless the selector has a capital. No selectors choose every method.
SelectorResult select_methods(std::span<const std::shared_ptr<const Image>> images,
                              std::span<const std::string> selectors, unsigned jobs,
                              Diagnostics& diagnostics);

// Hexadecimal, with or without "0x".
std::optional<uint64_t> parse_hex(std::string_view text);

}  // namespace aotscope
