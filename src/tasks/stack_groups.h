#pragma once

#include <span>
#include <vector>

#include "tasks/stack.h"

namespace aotscope {

// Threads whose stacks read the same.
using ThreadGroup = std::vector<const ThreadStack*>;

// In the order of each group's first thread. A thread that crashed, or that has an exception or
// roots to show, is alone in its group.
std::vector<ThreadGroup> group_threads(const Stacks& stacks);

// `length` frames from `first` on, which stand for `repeats` times as many.
struct FrameRun {
  size_t first = 0;
  size_t length = 1;
  size_t repeats = 1;
};

// Covers the frames in order, with one run for each recursion and one for what lies between.
std::vector<FrameRun> fold_recursion(std::span<const FrameSymbol* const> frames);

}  // namespace aotscope
