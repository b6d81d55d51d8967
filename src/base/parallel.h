#pragma once

#include <cstddef>
#include <functional>

#include "base/output.h"
#include "base/text.h"

namespace aotscope {

// The CPUs that this process may run on.
unsigned available_cpus();

// Calls work(worker) on `jobs` threads, the caller's among them, with worker from 0 to jobs - 1.
// Throws the first exception that any of them threw.
void run_workers(unsigned jobs, const std::function<void(unsigned worker)>& work);

using ItemPrinter = std::function<void(size_t item, Text& out)>;

// Prints items 0 to count - 1 on up to `jobs` threads, and writes them in order, so the output is
// the same for any number of jobs. Each thread calls make_printer once and keeps its state there.
// Threads take `batch` items at a time; memory is bounded by a few batches for each thread.
void print_in_order(size_t count, size_t batch, unsigned jobs, Output& output,
                    const std::function<ItemPrinter()>& make_printer);

}  // namespace aotscope
