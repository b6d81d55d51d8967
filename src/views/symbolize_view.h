#pragma once

#include <span>
#include <string>

#include "base/line_reader.h"
#include "base/output.h"
#include "tasks/symbol_module.h"
#include "views/symbol_reply.h"

namespace aotscope {

struct SymbolizeOptions {
  // A PE or Mach-O file prefers a base. An address below it is always relative to the image.
  enum class HighAddress : uint8_t {
    relative,
    includes_base,
    relative_if_inside,  // matters only for a 32-bit image that is larger than its base
  };

  ReplyOptions reply;
  std::string default_module;
  bool always_hex = false;
  bool answers_blank_lines = false;
  bool json_array = false;  // for requests that are arguments
  HighAddress high_address = HighAddress::relative_if_inside;
  uint64_t load_address = 0;  // taken from each address first
  unsigned jobs = 1;
};

// Each request gets exactly one reply, in order, whether or not it could be read.
void answer_arguments(std::span<const std::string> requests, const SymbolizeOptions& options,
                      ModuleCache& modules, Output& output);
// Writes all replies so far before it waits for more input.
void answer_stream(LineReader& input, const SymbolizeOptions& options, ModuleCache& modules,
                   Output& output);

}  // namespace aotscope
