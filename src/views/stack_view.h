#pragma once

#include "base/output.h"
#include "tasks/stack.h"
#include "views/palette.h"

namespace aotscope {

// Why the process died, and then its threads. Unless `expand` is set, threads with one stack are
// grouped, recursion is folded, and addresses and transition records are left out.
void print_stacks_text(const Stacks& stacks, bool expand, const Palette& palette, Output& output);

// One document, with every frame.
void print_stacks_json(const Stacks& stacks, Output& output);

// A line for each distinct stack, outermost frame first, with its count of threads.
void print_stacks_folded(const Stacks& stacks, Output& output);

// Writes the text out once there is enough of it, so that a large result needs no large buffer.
inline void flush_if_full(Text& text, Output& output) {
  constexpr size_t enough = 64 << 10;
  if (text.size() < enough) return;
  output.write(text.view());
  text.clear();
}

}  // namespace aotscope
