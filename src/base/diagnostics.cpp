#include "base/diagnostics.h"

#include <algorithm>

#include "base/limits.h"

namespace aotscope {

void Diagnostics::warn(std::string_view path, std::string_view message) {
  const std::lock_guard lock(mutex_);
  // A filter may run for days, and meet any number of files.
  constexpr size_t most_remembered = 10000;
  if (seen_.size() >= most_remembered) seen_.clear();
  const auto [line, is_new] = seen_.insert(format("{}: {}", path, message));
  if (is_new && listener_) listener_(Severity::warning, *line);
}

void Diagnostics::damage(std::string_view path, const Error& error) {
  const std::string line = format("{}: {}", path, error.what());
  const std::lock_guard lock(mutex_);
  if (seen_.contains(line) || ++damage_count_ > Limits::damage_messages) return;
  seen_.insert(line);
  if (listener_) listener_(Severity::damage, line);
}

bool Diagnostics::damaged() const {
  const std::lock_guard lock(mutex_);
  return damage_count_ > 0;
}

uint64_t Diagnostics::withheld() const {
  const std::lock_guard lock(mutex_);
  return damage_count_ - std::min<uint64_t>(damage_count_, Limits::damage_messages);
}

}  // namespace aotscope
