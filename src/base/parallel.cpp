#include "base/parallel.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <sched.h>

namespace aotscope {
namespace {

// A ring of buffers, one for each batch in flight. Whoever finishes the oldest batch writes it, and
// any finished ones after it, while the other threads go on.
class BatchRing {
 public:
  BatchRing(size_t batches, size_t slots, Output& output)
      : batches_(batches), slots_(slots), output_(output) {}

  std::optional<size_t> claim() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return claimed_ >= batches_ || claimed_ - written_ < slots_.size(); });
    if (claimed_ >= batches_) return std::nullopt;
    return claimed_++;
  }

  // Takes the batch's text, and leaves an empty buffer in its place.
  void finish(size_t batch, Text& text) {
    std::unique_lock lock(mutex_);
    std::swap(slot(batch).text, text);
    slot(batch).finished = true;
    if (batch != written_) return;
    while (slot(written_).finished) {
      Slot& oldest = slot(written_);
      lock.unlock();
      output_.write(oldest.text.view());
      oldest.text.clear();
      lock.lock();
      oldest.finished = false;
      ++written_;
      freed_.notify_all();
    }
  }

  void abandon() {
    const std::lock_guard lock(mutex_);
    batches_ = 0;
    freed_.notify_all();
  }

 private:
  struct Slot {
    Text text;
    bool finished = false;
  };
  Slot& slot(size_t batch) { return slots_[batch % slots_.size()]; }

  size_t batches_;
  size_t claimed_ = 0;
  size_t written_ = 0;
  std::vector<Slot> slots_;
  Output& output_;
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace

unsigned available_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return std::max(1U, std::thread::hardware_concurrency());
}

void run_workers(unsigned jobs, const std::function<void(unsigned)>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&](unsigned worker) {
    try {
      work(worker);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    for (unsigned worker = 1; worker < jobs; ++worker) threads.emplace_back(guarded, worker);
    guarded(0);
  }
  if (failure) std::rethrow_exception(failure);
}

void print_in_order(size_t count, size_t batch, unsigned jobs, Output& output,
                    const std::function<ItemPrinter()>& make_printer) {
  if (count == 0) return;
  const size_t batches = (count + batch - 1) / batch;
  jobs = static_cast<unsigned>(std::clamp<size_t>(jobs, 1, batches));
  constexpr size_t slots_per_job = 3;
  BatchRing ring(batches, jobs == 1 ? 1 : jobs * slots_per_job, output);
  run_workers(jobs, [&](unsigned) {
    try {
      const ItemPrinter print = make_printer();
      Text text;
      while (const std::optional<size_t> claimed = ring.claim()) {
        const size_t end = std::min(count, (*claimed + 1) * batch);
        for (size_t item = *claimed * batch; item < end; ++item) print(item, text);
        ring.finish(*claimed, text);
      }
    } catch (...) {
      ring.abandon();
      throw;
    }
  });
}

}  // namespace aotscope
