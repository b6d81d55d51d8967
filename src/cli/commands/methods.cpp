#include "cli/invocation.h"
#include "views/method_view.h"
#include "views/row_view.h"

namespace aotscope {
namespace {

class MethodsCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "methods",
            .summary = "List methods: address, size, token and name",
            .examples = R"(
  aotscope methods Shop.dll                    Every method
  aotscope methods Shop.dll cart.total         Part of a name
  aotscope methods Shop.dll 'Shop.*.get_*'     A glob
  aotscope methods Shop.dll @0x1e6f4 --json    The method that holds an address)",
            .options = {file_argument(path_), selector_arguments(selectors_)}};
  }

  ExitStatus run(Invocation& invocation) override {
    return invocation.for_each_selection(path_, selectors_, [&](const Selection& selection) {
      const std::string& path = selection.image().identity().path;
      if (path != path_ && !invocation.view().json) {
        Text title;
        write_title(path, invocation.view().palette, title);
        invocation.output().write(title.view());
      }
      print_method_list(selection, invocation.view(), invocation.diagnostics(),
                        invocation.output());
    });
  }

 private:
  std::string path_;
  std::vector<std::string> selectors_;
};

const CommandRegistration registration(20, make_command<MethodsCommand>);

}  // namespace
}  // namespace aotscope
