#include "views/report/report.h"

#include "base/error.h"
#include "cli/invocation.h"
#include "cli/progress.h"
#include "container/elf.h"
#include "process/minidump.h"
#include "tasks/diff.h"
#include "tasks/stack.h"

namespace aotscope {
namespace {

bool is_dump(const std::string& path) {
  try {
    const Input input = Input::map(path);
    return is_minidump(input.bytes) ||
           (ElfFile::has_signature(input.bytes) && ElfFile(input.bytes).is_core());
  } catch (const Error&) {
    return false;  // It may name an entry of an archive. If not, opening it says what is wrong.
  }
}

auto updater_of(Progress& progress) {
  return [&progress](size_t done, size_t total) { progress.update(done, total); };
}

class ReportCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "report",
            .summary = "Write one HTML page to explore a file, two builds or a dump",
            .examples = R"(
  aotscope report App.dll -o app.html                   A treemap, a search and every listing
  aotscope report old/App.dll new/App.dll -o diff.html  The same, and what changed
  aotscope report core -o crash.html                    Each distinct stack)",
            .options = {
                {"FILE", "", "A compiled file or a dump", &path_, true},
                {"NEW", "", "A later build of FILE, to compare with it", &newer_path_},
            }};
  }

  ExitStatus run(Invocation& invocation) override {
    if (invocation.view().json) throw_unusable("a report is HTML: --json does not apply");
    if (invocation.writes_to_terminal()) throw_unusable("name the page with -o FILE.html");
    if (newer_path_.empty() && is_dump(path_)) {
      report_dump(invocation);
    } else {
      report_images(invocation);
    }
    return ExitStatus::done;
  }

 private:
  void report_dump(Invocation& invocation) {
    invocation.protect_input(path_);
    debuggee_ = Debuggee::open_dump(path_, invocation.environment());
    const Stacks stacks = read_stacks(*debuggee_, false);
    print_stack_report(stacks, invocation.output());
    warn_of_missing_files(stacks.missing_files, path_, invocation.diagnostics());
  }

  void report_images(Invocation& invocation) const {
    const unsigned jobs = invocation.view().jobs;
    Invocation::ImagePtr image = invocation.open(path_);
    std::optional<FileDiff> diff;
    if (!newer_path_.empty()) {
      const Invocation::ImagePtr older = std::exchange(image, invocation.open(newer_path_));
      Progress progress("comparing");
      diff =
          diff_images(std::string(file_name(newer_path_)), older, image,
                      {.jobs = jobs, .progress = updater_of(progress)}, invocation.diagnostics());
    }
    const Identity& identity = image->identity();
    if (!identity.why_no_code.empty() && image->members().empty()) explain_no_code(identity);
    Progress progress("writing the report");
    print_image_report(image, diff ? &*diff : nullptr,
                       {.jobs = jobs, .progress = updater_of(progress)}, invocation.diagnostics(),
                       invocation.output());
  }

  std::string path_;
  std::string newer_path_;
  std::unique_ptr<Debuggee> debuggee_;
};

const CommandRegistration registration(130, make_command<ReportCommand>);

}  // namespace
}  // namespace aotscope
