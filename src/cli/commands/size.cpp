#include "tasks/size.h"

#include <llvm/ADT/StringExtras.h>

#include "cli/invocation.h"
#include "views/size_view.h"

namespace aotscope {
namespace {

std::vector<SizeLevel> parse_levels(std::string_view list) {
  std::vector<SizeLevel> levels;
  for (const llvm::StringRef word : llvm::split(list, ',')) {
    const std::string name = word.trim().lower();
    const auto* found = std::ranges::find(size_level_names, name == "package" ? "namespace" : name);
    if (found == std::end(size_level_names)) {
      throw_unusable("--by: '{}' is none of {}", name,
                     llvm::join(std::span(size_level_names), ", "));
    }
    const auto level = static_cast<SizeLevel>(found - size_level_names);
    if (std::ranges::count(levels, level) > 0) throw_unusable("--by: '{}' comes twice", name);
    levels.push_back(level);
  }
  return levels;
}

class SizeCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "size",
            .summary = "Show where the bytes of a file go",
            .examples = R"(
  aotscope size Shop.dll                           Code, GC info, metadata, IL and so on
  aotscope size Shop.dll --by namespace,type -n 5  The five largest of each, nested
  aotscope size app --by generic,method            What the instances of each generic cost
  aotscope size app --by method --csv              Every method, for a spreadsheet)",
            .options = {file_argument(path_),
                        {"--by", "LEVEL,...",
                         "Group by kind (the default), part, assembly, namespace or package, type, "
                         "generic or method; each level nests in the one before",
                         &by_},
                        {"-n,--top", "N",
                         "Sum all but the N largest rows of each group; 0 keeps all (default: 20 "
                         "in text, else 0)",
                         &top_},
                        {"--csv", "", "Print CSV", &csv_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    constexpr unsigned rows_in_text = 20;
    const ViewOptions& view = invocation.view();
    if (csv_ && view.json) throw_unusable("--csv and --json exclude each other");
    const std::vector<SizeLevel> levels = parse_levels(by_);
    SizeNode file =
        measure_size(*invocation.open(path_), levels, invocation.diagnostics(), view.jobs);
    const unsigned top = top_ != unset ? top_ : csv_ || view.json ? 0 : rows_in_text;
    if (top != 0) keep_largest(file, top);
    Text out;
    if (view.json) {
      write_size_json(file, levels, out);
    } else if (csv_) {
      write_size_csv(file, levels, out);
    } else {
      write_size_text(file, levels, view.palette, out);
    }
    invocation.output().write(out.view());
    return ExitStatus::done;
  }

 private:
  static constexpr unsigned unset = UINT_MAX;

  std::string path_;
  std::string by_ = "kind";
  unsigned top_ = unset;
  bool csv_ = false;
};

const CommandRegistration registration(110, make_command<SizeCommand>);

}  // namespace
}  // namespace aotscope
