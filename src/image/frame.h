#pragma once

#include <cstdint>
#include <string_view>

namespace aotscope {

enum class FrameKind : uint8_t {
  managed,
  native,
  runtime,  // a transition record, or a stub
};

// How a frame was found from the one that it called.
enum class FoundBy : uint8_t {
  context,  // the thread's own registers
  table,    // unwind rules
  signal,   // the registers that the kernel saved for a signal handler
  record,   // a transition record of the runtime
  // The others are guesses.
  leaf,           // the return address where a call leaves it
  frame_pointer,  // the chain of saved frame pointers
  scan,           // a word on the stack that looks like a return address
};

constexpr bool is_guess(FoundBy how) { return how >= FoundBy::leaf; }

constexpr std::string_view name_of(FrameKind kind) {
  constexpr std::string_view names[] = {"managed", "native", "runtime"};
  return names[static_cast<size_t>(kind)];
}

constexpr std::string_view name_of(FoundBy how) {
  constexpr std::string_view names[] = {"context", "table",         "signal", "record",
                                        "leaf",    "frame_pointer", "scan"};
  return names[static_cast<size_t>(how)];
}

}  // namespace aotscope
