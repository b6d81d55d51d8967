#include "cli/command.h"

#include <map>

namespace aotscope {
namespace {

std::multimap<int, CommandRegistration::Factory>& factories() {
  static std::multimap<int, CommandRegistration::Factory> all;
  return all;
}

}  // namespace

CommandRegistration::CommandRegistration(int rank, Factory factory) {
  factories().emplace(rank, factory);
}

std::vector<std::unique_ptr<Command>> CommandRegistration::make_all() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto& [rank, factory] : factories()) commands.push_back(factory());
  return commands;
}

Option file_argument(std::string& path) {
  return {.names = "FILE",
          .help = "An image, a bundle, or BUNDLE!ENTRY",
          .target = &path,
          .required = true};
}

Option selector_arguments(std::vector<std::string>& selectors) {
  return {.names = "SELECTOR",
          .help =
              "Part of a name, a glob, a token (0x06000123) or an address (@0x1265b0).\n"
              "Letter case is ignored unless it has a capital. None means all",
          .target = &selectors};
}

}  // namespace aotscope
