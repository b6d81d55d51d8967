#include <cstdlib>
#include <new>

#include "cli/invocation.h"
#include "cli/parser.h"
#include "cli/signals.h"

namespace aotscope {
namespace {

ExitStatus run(Command& command, CommonOptions options) {
  try {
    Invocation invocation(std::move(options));
    // Leaves from here, so that the open images are not freed piece by piece first.
    std::exit(static_cast<int>(invocation.finish(command.run(invocation))));
  } catch (const OutputClosed&) {
    return ExitStatus::done;
  } catch (const OutputFailed& failure) {
    tell_user(failure.message);
  } catch (const Error& error) {
    tell_user(error.what());
    if (error.kind() == Error::Kind::damaged) return ExitStatus::damaged;
  } catch (const std::bad_alloc&) {
    tell_user("out of memory");
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  return ExitStatus::unusable;
}

}  // namespace
}  // namespace aotscope

int main(int argc, char** argv) {
  using namespace aotscope;
  install_signal_handlers();
  const auto commands = CommandRegistration::make_all();
  CommonOptions common;
  const auto parsed = parse_command_line({argv, argv + argc}, commands, common.options());
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return static_cast<int>(*status);
  return static_cast<int>(run(*std::get<Command*>(parsed), std::move(common)));
}
