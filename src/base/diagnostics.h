#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/error.h"

namespace aotscope {

// Collects what went wrong without stopping the work. Safe to call from many threads. A message
// that repeats is passed on once.
class Diagnostics {
 public:
  enum class Severity { warning, damage };
  using Listener = std::function<void(Severity, std::string_view message)>;

  explicit Diagnostics(Listener listener = {}) : listener_(std::move(listener)) {}

  // Something is missing, such as a PDB, and the answer is right but less complete.
  void warn(std::string_view path, std::string_view message);
  void damage(std::string_view path, const Error& error);

  // Runs `step`. If it throws an Error, reports that as damage and returns false.
  template <typename Step>
  bool attempt(std::string_view path, Step&& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      damage(path, error);
      return false;
    }
  }

  bool damaged() const;
  // Damage reports past Limits::damage_messages, which the listener did not get.
  uint64_t withheld() const;

 private:
  Listener listener_;
  mutable std::mutex mutex_;
  std::unordered_set<std::string> seen_;
  uint64_t damage_count_ = 0;
};

}  // namespace aotscope
