#include <filesystem>

#include "cli/invocation.h"
#include "open/opener.h"
#include "views/trace_view.h"

namespace aotscope {
namespace {

namespace fs = std::filesystem;

// Appends a file, or the files directly in a folder: a symbol store can hold millions below it.
void add_files(const std::string& path, std::vector<std::string>& files) {
  const size_t first = files.size();
  std::error_code error;
  if (!fs::is_directory(path, error)) return files.push_back(path);
  for (fs::directory_iterator entry(path, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (std::error_code broken; entry->is_regular_file(broken)) files.push_back(entry->path());
  }
  std::sort(files.begin() + static_cast<ptrdiff_t>(first), files.end());
}

class TraceCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "trace",
            .summary = "Add names and lines to the frames in a log, a tombstone or a profile",
            .examples = R"(
  aotscope trace crash.log --symbols publish/      Images and PDBs from a folder
  aotscope trace crash.log -e app                  A NativeAOT program, with app.dbg beside it
  kubectl logs -f shop | aotscope trace -e app     As the lines arrive
  perf script | aotscope trace                     Frames that name their files)",
            .options = {{"LOG", "", "The text to read (default: standard input)", &log_},
                        {"-e,--obj", "PATH",
                         "An image that the frames may be in, or a folder of them; repeatable",
                         &objects_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    invocation.protect_input(log_.empty() || log_ == "-" ? "/dev/stdin" : log_);
    LineReader log(log_);
    TraceModules::Sources sources{.log = log.name()};
    sources.open = [&](const std::string& path) {
      invocation.protect_input(path);
      return open_image(path, invocation.environment(), NativeFiles::accept);
    };
    for (const std::string& path : objects_) {
      if (std::error_code missing; fs::is_directory(path, missing)) {
        add_files(path, sources.files);
      } else {
        sources.images.push_back(sources.open(path));
      }
    }
    for (const std::string& path : invocation.search().symbol_paths) add_files(path, sources.files);
    sources.open_if_managed = [&](const std::string& path) {
      std::shared_ptr<const Image> image = open_if_managed(path, invocation.environment());
      if (image) invocation.protect_input(path);
      return image;
    };
    Tracer tracer(std::move(sources), invocation.environment());
    print_trace(log, tracer, invocation.view(), invocation.output());
    return ExitStatus::done;
  }

 private:
  std::string log_;
  std::vector<std::string> objects_;
};

const CommandRegistration registration(80, make_command<TraceCommand>);

}  // namespace
}  // namespace aotscope
