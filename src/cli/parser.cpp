#include "cli/parser.h"

#include <algorithm>
#include <cstdio>
#include <optional>

#include <CLI/CLI.hpp>

#include "base/escape.h"
#include "base/input.h"
#include "base/overloaded.h"

namespace aotscope {
namespace {

constexpr const char* overview = R"(
Examples:
  aotscope info publish/                         What is precompiled here, and for what?
  aotscope methods Shop.dll 'Shop.Cart.*'        List some methods
  aotscope disasm Shop.dll Cart.Total            Read one, with names, lines and GC liveness

'aotscope COMMAND --help' has each command's options and more examples.

Exit status:
  0  done
  1  a negative answer: nothing matched, or faults were found
  2  wrong usage or unusable input
  3  damaged input; all that could be read was printed)";

void add_option(CLI::App& app, const Option& option, const std::string& group) {
  const std::string names(option.names);
  const std::string help(option.help);
  CLI::Option* added =
      std::visit(Overloaded{[&](bool* flag) { return app.add_flag(names, *flag, help); },
                            [&](auto* value) { return app.add_option(names, *value, help); }},
                 option.target);
  if (!option.choices.empty()) {
    added->transform(CLI::IsMember(option.choices, CLI::ignore_case).description(""));
  }
  added->type_name(std::string(option.value_name))->required(option.required);
  if (!names.starts_with('-')) return;
  added->group(group);
  // A repeatable option takes one value each time, so that it can't swallow the file after it.
  if (std::holds_alternative<std::vector<std::string>*>(option.target)) {
    added->allow_extra_args(false);
  } else {
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
}

ExitStatus usage_error(std::string_view message, std::string_view command) {
  Text text;
  text << "aotscope: " << Printable{message} << "\nTry 'aotscope " << command
       << (command.empty() ? "" : " ") << "--help'.\n";
  std::fwrite(text.view().data(), 1, text.size(), stderr);
  return ExitStatus::unusable;
}

std::optional<ExitStatus> parse(CLI::App& app, std::vector<std::string> arguments,
                                std::string_view command) {
  constexpr size_t help_column = 30;
  app.set_version_flag("--version", "aotscope " AOTSCOPE_VERSION);
  app.get_formatter()->column_width(help_column);
  app.get_formatter()->label("REQUIRED", "");
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    return usage_error(error.what(), command);
  }
}

// The arguments name no command: they ask for help or the version, or they are wrong.
ExitStatus answer_without_command(const std::vector<std::string>& arguments,
                                  const std::vector<CommandSpec>& specs) {
  if (!arguments.empty() && !arguments[0].starts_with('-')) {
    return usage_error("'" + arguments[0] + "' is not a command", "");
  }
  CLI::App app("objdump, addr2line and pstack for managed code compiled to machine code.",
               "aotscope");
  app.footer(overview);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  for (const CommandSpec& spec : specs) {
    app.add_subcommand(std::string(spec.name), std::string(spec.summary))->group("Commands");
  }
  if (const std::optional<ExitStatus> status = parse(app, arguments, "")) return *status;
  std::fputs(app.help().c_str(), stderr);
  return ExitStatus::unusable;
}

}  // namespace

std::variant<Command*, ExitStatus> parse_command_line(
    std::vector<std::string> arguments, std::span<const std::unique_ptr<Command>> commands,
    const std::vector<Option>& common) {
  const std::string program(file_name(arguments.front()));
  arguments.erase(arguments.begin());
  std::vector<CommandSpec> specs;
  for (const auto& command : commands) specs.push_back(command->spec());

  auto spec = std::ranges::find_if(specs, [&](const CommandSpec& candidate) {
    return std::ranges::any_of(candidate.stands_in_for,
                               [&](auto name) { return program.find(name) != std::string::npos; });
  });
  if (spec == specs.end() && !arguments.empty()) {
    if (arguments[0] == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    spec = std::ranges::find(specs, arguments[0], &CommandSpec::name);
    if (spec != specs.end()) arguments.erase(arguments.begin());
  }
  if (spec == specs.end()) return answer_without_command(arguments, specs);

  Command& command = *commands[spec - specs.begin()];
  command.rewrite_arguments(program, arguments);
  CLI::App app(std::string(spec->summary) + ".", "aotscope " + std::string(spec->name));
  app.footer("Examples:" + std::string(spec->examples));
  for (const Option& option : spec->options) add_option(app, option, "Options");
  for (const Option& option : common) add_option(app, option, "Common options");
  if (const auto status = parse(app, std::move(arguments), spec->name)) return *status;
  return &command;
}

}  // namespace aotscope
