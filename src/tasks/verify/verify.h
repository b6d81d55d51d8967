#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/image.h"

namespace aotscope {

class MethodChecker;

// A place where an image's tables disagree with each other or with its code.
struct Fault {
  std::string_view rule;  // docs/verify.md lists them
  Rva address;
  std::optional<Method> method;
  std::string message;
};

// Checks one image after another, and keeps what its decoders have learnt between them.
class Verifier {
 public:
  explicit Verifier(unsigned jobs);
  ~Verifier();

  // By address. One slip tends to repeat through a table, so a method has at most one for each
  // rule.
  std::vector<Fault> check(const Image& image);

 private:
  std::vector<MethodChecker> checkers_;
};

}  // namespace aotscope
