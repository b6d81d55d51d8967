#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "image/code_source.h"
#include "image/unwind_table.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope {

// An address at which frames stand, with all that does not depend on the frame.
struct CodeSite {
  size_t index = 0;  // sites are numbered from 0, for tables on the side
  ProcessAddress ip;
  bool interrupted = false;
  const Module* module = nullptr;
  std::optional<Code> code;
  uint32_t offset = 0;  // of `ip` in the method
  std::optional<FrameRules> rules;
  std::vector<Bytes> expressions;
  bool returns_from_signal = false;  // a signal handler returns here
  std::string problem;               // why the code or its rules could not be read

  bool is_managed() const { return code && code->managed; }
  const Image* image() const { return code ? code->image : nullptr; }
  // Of the instruction that the frame is at: for a caller, inside its call.
  uint32_t instruction_offset() const { return interrupted || offset == 0 ? offset : offset - 1; }
};

// Looks each address up once. The frames of a large process stand at a few hundred addresses.
class CodeSites {
 public:
  // `runtime` knows the code that is in no file, and may be null. All must outlive this.
  CodeSites(const Process& process, const Modules& modules, const CodeSource* runtime)
      : process_(process), modules_(modules), runtime_(runtime) {}

  const Process& process() const { return process_; }
  const Modules& modules() const { return modules_; }

  const CodeSite& at(ProcessAddress ip, bool interrupted);
  const CodeSite& at(const Registers& frame) { return at(frame.ip, frame.interrupted); }
  // Whether a function is there, and not a stub. It remembers nothing, so any number may be tried.
  bool has_code(ProcessAddress address) const;

 private:
  std::optional<Code> find_code(ProcessAddress address, std::string& problem) const;
  void read_rules(CodeSite& site);
  bool has_no_frame(const CodeSite& site) const;

  const Process& process_;
  const Modules& modules_;
  const CodeSource* runtime_;
  std::deque<CodeSite> sites_;
  std::unordered_map<uint64_t, const CodeSite*> by_return_address_;
  std::unordered_map<uint64_t, const CodeSite*> by_instruction_;
  UnwindTable table_;
};

}  // namespace aotscope
