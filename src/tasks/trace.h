#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "isa/cpu.h"
#include "tasks/logged_frame.h"
#include "tasks/trace_modules.h"

namespace aotscope {

class Decoder;

struct TracedPlace {
  std::string name;  // empty if unknown
  std::string file;  // empty if unknown
  uint32_t line = 0;
  uint32_t column = 0;

  bool operator==(const TracedPlace&) const = default;
};

// What is known of one logged frame.
struct TracedFrame {
  using Candidate = std::vector<TracedPlace>;  // inlined methods first, innermost first

  // More than one if the frame's text fits several methods that give different lines.
  std::vector<Candidate> candidates;
  size_t unlisted = 0;  // further methods that it fits
};

// Looks up the frames of one log.
class Tracer {
 public:
  Tracer(TraceModules::Sources sources, Environment environment);
  ~Tracer();

  // The result lasts until the next call.
  const TracedFrame& look_up(const LoggedFrame& frame);
  // Lets later process addresses be placed in their files.
  void note(const LoggedMapping& mapping);

 private:
  struct Mapping {
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
  };

  void place_in_file(LoggedFrame& frame) const;
  void by_address(const LoggedFrame& frame, TracedFrame& out);
  void by_code_offset(const LoggedFrame& frame, TracedFrame& out);
  void by_il_offset(const LoggedFrame& frame, TracedFrame& out);
  std::vector<TraceModules::Pointer> assemblies_for(const LoggedFrame& frame);
  bool follows_call(const Image& image, Rva address);
  void add_answer(TracedFrame& out) const;

  std::string log_;
  Diagnostics& diagnostics_;
  TraceModules modules_;
  Symbolized answer_;
  std::map<std::string, std::deque<Mapping>, std::less<>> mappings_;  // the newest first
  std::map<InstructionSet, std::unique_ptr<Decoder>> decoders_;
  std::unordered_map<std::string, TracedFrame> known_;
  size_t known_bytes_ = 0;
};

}  // namespace aotscope
