#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cli/command.h"

namespace aotscope {

// Fills in the options of the command that `arguments` names, and the common ones. Gives an exit
// status instead if it printed help or a usage error. arguments[0] is the program's path.
std::variant<Command*, ExitStatus> parse_command_line(
    std::vector<std::string> arguments, std::span<const std::unique_ptr<Command>> commands,
    const std::vector<Option>& common);

}  // namespace aotscope
