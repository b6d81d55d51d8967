#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>

namespace aotscope {

// A value made on first use, once, from any thread. A failure is remembered and thrown again, so a
// damaged table is not decoded anew for each method that needs it.
template <typename T>
class Lazy {
 public:
  template <typename Make>
  const T& get(Make&& make) const {
    if (!ready()) [[unlikely]] {
      const std::lock_guard lock(mutex_);
      if (failure_) std::rethrow_exception(failure_);
      try {
        if (!value_) value_.emplace(Deferred<Make>{make});
      } catch (...) {
        failure_ = std::current_exception();
        throw;
      }
      ready_.store(true, std::memory_order_release);
    }
    return *value_;
  }

  bool ready() const { return ready_.load(std::memory_order_acquire); }

 private:
  // Converts to a T in place, so that T need not be movable.
  template <typename Make>
  struct Deferred {
    Make& make;
    operator T() const { return make(); }
  };

  mutable std::atomic<bool> ready_ = false;
  mutable std::optional<T> value_;
  mutable std::exception_ptr failure_;
  mutable std::mutex mutex_;
};

}  // namespace aotscope
