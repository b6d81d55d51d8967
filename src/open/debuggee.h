#pragma once

#include <memory>
#include <string>

#include "image/runtime.h"
#include "open/process_modules.h"
#include "process/live_process.h"
#include "process/process.h"

namespace aotscope {

// A process to take stacks of, with its modules and its runtime. For one thread at a time.
class Debuggee {
 public:
  // These throw an Error that names the dump or the process, and says why it can't be read.
  static std::unique_ptr<Debuggee> open_dump(const std::string& path, Environment environment);
  static std::unique_ptr<Debuggee> open_dump(const Input& input, Environment environment);
  // Stops nothing yet.
  static std::unique_ptr<Debuggee> open_live(unsigned pid, Environment environment);

  // For a caller that has registers, mappings and memory from elsewhere.
  Debuggee(Process process, Environment environment);
  Debuggee(std::unique_ptr<LiveProcess> live, Environment environment);

  const Process& process() const { return live_ ? live_->process() : stored_; }
  const ProcessModules& modules() const { return modules_; }
  // Null if the process has none that can be read.
  const Runtime* runtime() const { return runtime_.get(); }
  // Null for a dump.
  LiveProcess* live() const { return live_.get(); }
  Diagnostics& diagnostics() const { return modules_.environment().diagnostics; }

 private:
  void open_runtime();

  Process stored_;
  std::unique_ptr<LiveProcess> live_;
  ProcessModules modules_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace aotscope
