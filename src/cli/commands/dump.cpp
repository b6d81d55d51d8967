#include "tasks/dump.h"

#include <map>

#include "cli/invocation.h"
#include "views/row_view.h"
#include "views/table_view.h"

namespace aotscope {
namespace {

class DumpCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {
        .name = "dump",
        .summary = "Print an image's tables: imports, unwind, eh, relocs, types, inlines and more",
        .examples = R"(
  aotscope dump Shop.dll                           Which tables this file has
  aotscope dump Shop.dll imports                   Each import cell, with its decoded signature
  aotscope dump Shop.dll eh unwind -m Cart.Pay     Two tables, for some methods only
  aotscope dump Shop.dll all --json                Everything, a row to a line)",
        .options = {file_argument(path_),
                    {.names = "TABLE",
                     .help = "Tables by name, or 'all'. None lists them",
                     .target = &names_},
                    {"-m,--method", "SELECTOR",
                     "In the tables that go by method, only these methods", &selectors_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    const Invocation::ImagePtr file = invocation.open(path_);
    std::vector<Invocation::ImagePtr> images = file->members();
    images.insert(images.begin(), file);
    Summaries known;
    for (const auto& image : images) {
      for (const Table& table : tables_of(*image)) known.emplace(table.name, table.summary);
    }
    if (known.empty()) {
      explain_no_code(file->identity());
      return ExitStatus::done;
    }
    if (names_.empty()) return list_tables(known, invocation);
    check_names(known);

    const SelectorResult chosen =
        select_methods(images, selectors_, invocation.view().jobs, invocation.diagnostics());
    for (const Selection& selection : chosen.selections)
      print(selection, images.size() > 1, invocation);
    return explain_misses(chosen.misses, path_);
  }

 private:
  using Summaries = std::map<std::string_view, std::string_view>;

  static ExitStatus list_tables(const Summaries& known, Invocation& invocation) {
    std::vector<Row> rows;
    for (const auto& [name, summary] : known)
      rows.emplace_back().add("table", name).add("holds", summary);
    Text text;
    if (invocation.view().json) {
      for (const Row& row : rows) write_json_line(row, text);
    } else {
      write_table(rows, invocation.view().palette, 0, text);
    }
    invocation.output().write(text.view());
    return ExitStatus::done;
  }

  void check_names(const Summaries& known) const {
    for (const std::string& name : names_) {
      if (name == "all" || known.contains(name)) continue;
      std::string choices;
      for (const auto& [choice, summary] : known) choices += format("{}, ", choice);
      throw_unusable("{}: there is no table '{}'; this file has {}or all", path_, name, choices);
    }
  }

  void print(const Selection& selection, bool in_bundle, Invocation& invocation) {
    const ViewOptions& view = invocation.view();
    const bool needs_titles = !view.json && (in_bundle || names_.size() > 1 || names_[0] == "all");
    const std::vector<Table> tables = tables_of(selection.image());
    for (const std::string& name : names_) {
      for (const Table& table : tables) {
        if (name != "all" && name != table.name) continue;
        if (needs_titles) {
          Text title;
          if (!std::exchange(is_first_, false)) title << '\n';
          write_title(in_bundle ? format("{} of {}", table.name, selection.image().identity().path)
                                : std::string(table.name),
                      view.palette, title);
          invocation.output().write(title.view());
        }
        print_table(table, selection, in_bundle, view, invocation.diagnostics(),
                    invocation.output());
      }
    }
  }

  std::string path_;
  std::vector<std::string> names_;
  std::vector<std::string> selectors_;
  bool is_first_ = true;
};

const CommandRegistration registration(50, make_command<DumpCommand>);

}  // namespace
}  // namespace aotscope
