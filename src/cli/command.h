#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace aotscope {

class Invocation;

enum class ExitStatus { done = 0, negative = 1, unusable = 2, damaged = 3 };

struct Option {
  std::string_view names;       // "-e,--obj", or "FILE" for a positional argument
  std::string_view value_name;  // empty for a flag or a positional argument
  std::string_view help;
  std::variant<bool*, unsigned*, std::string*, std::vector<std::string>*> target;
  bool required = false;
  std::vector<std::string> choices;
};

struct CommandSpec {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;  // printed under the options, as it stands
  std::vector<Option> options;
  // Program names under which this command runs without being named, such as "addr2line".
  std::vector<std::string_view> stands_in_for;
};

// A command declares its options as data, bound to its own members, and only parser.cpp knows the
// library that reads them.
class Command {
 public:
  virtual ~Command() = default;

  virtual CommandSpec spec() = 0;
  // Lets a command that imitates another program respell that program's arguments.
  virtual void rewrite_arguments(std::string_view /*program*/, std::vector<std::string>&) {}
  virtual ExitStatus run(Invocation& invocation) = 0;
};

// Each file in commands/ defines one of these at namespace scope. `rank` orders the help.
class CommandRegistration {
 public:
  using Factory = std::unique_ptr<Command> (*)();
  CommandRegistration(int rank, Factory factory);

  static std::vector<std::unique_ptr<Command>> make_all();
};

template <typename T>
std::unique_ptr<Command> make_command() {
  return std::make_unique<T>();
}

// The arguments that `methods`, `disasm` and `gcinfo` share.
Option file_argument(std::string& path);
Option selector_arguments(std::vector<std::string>& selectors);

}  // namespace aotscope
