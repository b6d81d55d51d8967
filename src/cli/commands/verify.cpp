#include "cli/invocation.h"
#include "views/fault_view.h"

namespace aotscope {
namespace {

class VerifyCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "verify",
            .summary = "Check an image's tables against each other and its code",
            .examples = R"(
  aotscope verify Shop.dll           Prints nothing, and exits with 0, if all is well
  aotscope verify publish/ --json    Every image under a folder, a fault to a line)",
            .options = {{"FILE", "", "Images, bundles or folders", &paths_, true}}};
  }

  ExitStatus run(Invocation& invocation) override {
    Verifier verifier(invocation.view().jobs);
    ExitStatus status = ExitStatus::done;
    bool unsupported = false;
    const auto verify = [&](const Image& image) {
      Text lines;
      for (const Fault& fault : verifier.check(image)) {
        write_fault(image, fault, invocation.view(), invocation.diagnostics(), lines);
        status = ExitStatus::negative;
      }
      invocation.output().write(lines.view());
    };
    invocation.for_each_image(paths_, [&](const Invocation::ImagePtr& file, bool in_folder) {
      const std::vector<Invocation::ImagePtr> members = file->members();
      const Identity& identity = file->identity();
      const auto has_code = [](const Invocation::ImagePtr& image) {
        return image->identity().why_no_code.empty();
      };
      // Silence would say that the file's code is sound.
      if (!in_folder && !has_code(file) && std::ranges::none_of(members, has_code)) {
        tell_user(format("{}: {}", identity.path, identity.why_no_code));
        unsupported |= identity.is_unsupported;
      }
      verify(*file);
      for (const Invocation::ImagePtr& member : members) {
        invocation.diagnostics().attempt(member->identity().path, [&] { verify(*member); });
      }
    });
    return unsupported ? ExitStatus::unusable : status;
  }

 private:
  std::vector<std::string> paths_;
};

const CommandRegistration registration(60, make_command<VerifyCommand>);

}  // namespace
}  // namespace aotscope
