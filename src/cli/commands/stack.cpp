#include "base/error.h"
#include "cli/invocation.h"
#include "views/stack_view.h"

namespace aotscope {
namespace {

class StackCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {
        .name = "stack",
        .summary = "Show every thread's managed and native frames, from a dump or a process",
        .examples = R"(
  aotscope stack core                       Why it died, and each distinct stack
  aotscope stack core --symbols ./app       With the modules copied from another machine
  aotscope stack core --roots               The live references of each frame too
  aotscope stack --pid 4242 --folded        A running process, for a flame graph)",
        .options = {
            {"DUMP", "", "An ELF core or a Windows minidump", &path_},
            {"-p,--pid", "N", "Read a running process, which is stopped for a moment", &pid_},
            {"-a,--all", "", "Group and fold nothing; show addresses and transition records",
             &all_},
            {"--roots", "", "Show the references that each frame keeps alive", &roots_},
            {"--folded", "", "Print a line for each stack, as flame graph tools read", &folded_},
        }};
  }

  ExitStatus run(Invocation& invocation) override {
    if (path_.empty() == (pid_ == 0)) throw_unusable("give either a dump or --pid N");
    if (folded_ && (roots_ || invocation.view().json)) {
      throw_unusable("--folded goes with neither --roots nor --json");
    }
    if (pid_ == 0) invocation.protect_input(path_);
    debuggee_ = pid_ != 0 ? Debuggee::open_live(pid_, invocation.environment())
                          : Debuggee::open_dump(path_, invocation.environment());
    const Stacks stacks = read_stacks(*debuggee_, roots_);
    if (invocation.view().json) {
      print_stacks_json(stacks, invocation.output());
    } else if (folded_) {
      print_stacks_folded(stacks, invocation.output());
    } else {
      print_stacks_text(stacks, all_, invocation.view().palette, invocation.output());
    }
    warn_of_missing_files(stacks.missing_files, stacks.process->path, invocation.diagnostics());
    return ExitStatus::done;
  }

 private:
  std::string path_;
  unsigned pid_ = 0;
  bool all_ = false;
  bool roots_ = false;
  bool folded_ = false;
  std::unique_ptr<Debuggee> debuggee_;
};

const CommandRegistration registration(100, make_command<StackCommand>);

}  // namespace
}  // namespace aotscope
