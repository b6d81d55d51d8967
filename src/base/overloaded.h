#pragma once

namespace aotscope {

// One visitor from several lambdas, for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace aotscope
