#include "base/error.h"
#include "cli/invocation.h"
#include "views/gc_view.h"

namespace aotscope {
namespace {

class GcInfoCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "gcinfo",
            .summary = "Show which registers and stack slots hold references, and where",
            .examples = R"(
  aotscope gcinfo Shop.dll Cart.Total              Header, slots, safepoints and ranges
  aotscope gcinfo Shop.dll --at 0x1e6f4            What a thread stopped there reports
  aotscope gcinfo Shop.dll --at 0x1e6f4 --caller   The same for a return address
  aotscope gcinfo Shop.dll --json                  Every method)",
            .options = {
                file_argument(path_),
                selector_arguments(selectors_),
                {"--at", "ADDRESS", "Only the slots that a frame at this address reports", &at_},
                {"--caller", "", "With --at: it is a return address; leave out scratch slots",
                 &caller_},
                {"--aborted", "", "With --at: an exception has left the frame", &query_.aborted},
                {"--parent-of-funclet", "", "With --at: a funclet of the frame is running",
                 &query_.parent_of_funclet},
                {"--no-untracked", "", "With --at: leave out untracked slots", &no_untracked_},
            }};
  }

  ExitStatus run(Invocation& invocation) override {
    if (!at_.empty()) return run_query(invocation);
    if (caller_ || query_.aborted || query_.parent_of_funclet || no_untracked_) {
      throw_unusable(
          "--caller, --aborted, --parent-of-funclet and --no-untracked need --at ADDRESS");
    }
    return invocation.for_each_selection(path_, selectors_, [&](const Selection& selection) {
      print_gc_maps(selection, invocation.view(), invocation.diagnostics(), invocation.output());
    });
  }

 private:
  ExitStatus run_query(Invocation& invocation) {
    if (!selectors_.empty()) throw_unusable("--at chooses the method: leave out the selectors");
    const std::optional<uint64_t> address =
        parse_hex(std::string_view(at_).substr(at_[0] == '@' ? 1 : 0));
    if (!address) throw_unusable("--at needs a hexadecimal address, not '{}'", at_);
    query_.active = !caller_;
    query_.untracked = !no_untracked_;
    // A call may be its method's last instruction.
    const uint64_t inside = caller_ && *address > 0 ? *address - 1 : *address;
    return invocation.for_each_selection(
        path_, {format("@{:#x}", inside)}, [&](const Selection& selection) {
          print_live_slots(selection, Rva(*address), query_, invocation.view(),
                           invocation.diagnostics(), invocation.output());
        });
  }

  std::string path_;
  std::vector<std::string> selectors_;
  std::string at_;
  bool caller_ = false;
  bool no_untracked_ = false;
  LiveQuery query_;
};

const CommandRegistration registration(40, make_command<GcInfoCommand>);

}  // namespace
}  // namespace aotscope
