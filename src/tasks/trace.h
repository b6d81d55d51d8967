#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "isa/cpu.h"
#include "tasks/logged_frame.h"
#include "tasks/perf_mappings.h"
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

  // More than one if the frame's text fits several methods or builds that give different lines.
  std::vector<Candidate> candidates;
  size_t unlisted = 0;      // further methods that it fits
  bool assumes_il = false;  // the log does not say whether its offset is in IL or machine code
};

// Looks up the frames of one log.
class Tracer {
 public:
  Tracer(TraceModules::Sources sources, Environment environment);
  ~Tracer();

  // The result lasts until the next call.
  const TracedFrame& look_up(const LoggedFrame& frame);
  // Must be given each line before its frames are looked up.
  PerfMappings& mappings() { return mappings_; }

 private:
  void place_in_file(LoggedFrame& frame) const;
  void by_address(const LoggedFrame& frame, TracedFrame& out);
  bool look_in(const SymbolModule& file, const LoggedFrame& frame);
  void by_code_offset(const LoggedFrame& frame, TracedFrame& out);
  void by_il_offset(const LoggedFrame& frame, TracedFrame& out);
  std::vector<TraceModules::Pointer> assemblies_for(const LoggedFrame& frame);
  bool follows_call(const Image& image, Rva address);
  void add_answer(TracedFrame& out, const std::string& body = {});

  std::string log_;
  Diagnostics& diagnostics_;
  TraceModules modules_;
  Symbolized answer_;
  std::vector<std::string> bodies_;  // of the candidates of the frame at hand: see add_answer
  PerfMappings mappings_;
  bool has_only_code_offsets_ = false;  // the log is from a runtime that has no IL
  std::map<InstructionSet, std::unique_ptr<Decoder>> decoders_;
  std::unordered_map<std::string, TracedFrame> known_;
  size_t known_bytes_ = 0;
};

}  // namespace aotscope
