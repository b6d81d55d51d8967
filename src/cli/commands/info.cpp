#include "tasks/info.h"

#include "cli/invocation.h"
#include "views/row_view.h"

namespace aotscope {
namespace {

class InfoCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {
        .name = "info",
        .summary = "Say what a file is: kind, CPU, OS, version, compiler, ids and sections",
        .examples = R"(
  aotscope info Shop.dll          One image in full
  aotscope info publish/          A line for each managed file: what is precompiled, and for what
  aotscope info publish/ --json | jq -r 'select(.kind == "il-only").path')",
        .options = {
            {.names = "FILE", .help = "Files or folders", .target = &paths_, .required = true}}};
  }

  ExitStatus run(Invocation& invocation) override {
    const ViewOptions& view = invocation.view();
    std::vector<Row> summaries;
    bool is_first = true;
    const auto print = [&](auto write) {
      Text text;
      if (!std::exchange(is_first, false) && !view.json) text << '\n';
      write(text);
      invocation.output().write(text.view());
    };
    invocation.for_each_image(paths_, [&](const Invocation::ImagePtr& image, bool in_folder) {
      if (in_folder && !view.json) {
        summaries.push_back(summarize_image(*image, invocation.diagnostics()));
        return;
      }
      const Row row = describe_image(*image, invocation.diagnostics());
      print([&](Text& out) {
        view.json ? write_json_line(row, out) : write_record(row, view.palette, out);
      });
    });
    if (!summaries.empty()) print([&](Text& out) { write_table(summaries, view.palette, 0, out); });
    return ExitStatus::done;
  }

 private:
  std::vector<std::string> paths_;
};

const CommandRegistration registration(10, make_command<InfoCommand>);

}  // namespace
}  // namespace aotscope
