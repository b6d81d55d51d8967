#include "support/run.h"

#include <sstream>
#include <stdexcept>

#include <llvm/Support/Program.h>

#include "support/paths.h"

namespace aotscope::test {

std::vector<Json> Outcome::records() const {
  std::vector<Json> records;
  std::istringstream lines(out);
  for (std::string line; std::getline(lines, line);) records.push_back(Json::parse(line));
  return records;
}

Outcome run(const std::vector<std::string>& command, std::string_view input) {
  const auto program = llvm::sys::findProgramByName(command.front());
  if (!program) throw std::runtime_error(command.front() + " is not installed");
  const ScratchFolder folder;
  const std::string in = folder.add("in", input);
  const std::string out = folder.add("out", "");
  const std::string err = folder.add("err", "");
  const std::vector<llvm::StringRef> arguments(command.begin(), command.end());
  constexpr unsigned seconds = 240;
  const int status =
      llvm::sys::ExecuteAndWait(*program, arguments, std::nullopt, {in, out, err}, seconds);
  return {status, read_file(out), read_file(err)};
}

Outcome aotscope(std::vector<std::string> arguments, std::string_view input) {
  arguments.insert(arguments.begin(), program_path());
  return run(arguments, input);
}

bool is_installed(const std::string& program) {
  return static_cast<bool>(llvm::sys::findProgramByName(program));
}

testing::AssertionResult contains(std::string_view text, std::string_view part) {
  const bool found = text.find(part) != std::string_view::npos;
  return testing::AssertionResult(found)
         << "\"" << part << (found ? "\" is in:\n" : "\" is not in:\n") << text.substr(0, 4000);
}

}  // namespace aotscope::test
