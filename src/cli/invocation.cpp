#include "cli/invocation.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "base/escape.h"
#include "base/parallel.h"
#include "cli/signals.h"
#include "open/opener.h"

namespace aotscope {
namespace {

namespace fs = std::filesystem;

bool wants_color(const std::string& when, const FileOutput& output) {
  if (when != "auto") return when == "always";
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return output.is_terminal() && (no_color == nullptr || *no_color == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// A terminal gets one line that is rewritten, and a log one line for each file.
void show_progress(const DownloadProgress& progress) {
  if (::isatty(STDERR_FILENO) == 0) {
    if (progress.finished)
      tell_user(format("downloading {}: {} bytes received", progress.name, progress.received));
    return;
  }
  Text line;
  line << "\r\x1b[K";
  if (!progress.finished) {
    line << "aotscope: downloading " << Printable{progress.name} << ": "
         << progress.received / 1024;
    if (progress.total != 0) line << " of " << progress.total / 1024;
    line << " KiB";
  }
  std::fwrite(line.view().data(), 1, line.size(), stderr);
}

SearchOptions with_progress(SearchOptions search) {
  search.on_progress = show_progress;
  return search;
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  fs::recursive_directory_iterator walk(folder, fs::directory_options::skip_permission_denied,
                                        error);
  for (; !error && walk != fs::end(walk); walk.increment(error)) {
    if (std::error_code broken_link; walk->is_regular_file(broken_link)) {
      files.push_back(walk->path().string());
    }
  }
  if (error) throw_unusable("{}: {}", folder, error.message());
  std::ranges::sort(files);
  return files;
}

}  // namespace

void tell_user(std::string_view message) {
  Text line;
  line << "aotscope: " << Printable{message} << '\n';
  std::fwrite(line.view().data(), 1, line.size(), stderr);
}

void explain_no_code(const Identity& identity) {
  const std::string message = format("{}: {}", identity.path, identity.why_no_code);
  if (identity.is_unsupported) throw_unusable("{}", message);
  tell_user(message);
}

ExitStatus explain_misses(const std::vector<SelectorMiss>& misses, const std::string& path) {
  for (const SelectorMiss& miss : misses) {
    tell_user(format("{}: no method matches '{}'", path, miss.selector));
    for (const std::string& name : miss.near_names) tell_user(format("  did you mean {}?", name));
  }
  return misses.empty() ? ExitStatus::done : ExitStatus::negative;
}

std::vector<Option> CommonOptions::options() {
  return {
      {"--json", "", "Print JSON", &json},
      {"-o,--output", "FILE", "Write to FILE, which appears whole or not at all", &output},
      {"-j,--jobs", "N", "Use N threads (default: one for each CPU)", &jobs},
      {"--color",
       "WHEN",
       "auto (on a terminal, unless NO_COLOR is set), always or never",
       &color,
       false,
       {"auto", "always", "never"}},
      {"--symbols", "PATH", "A file or folder of PDBs, debug files or referenced assemblies",
       &search.symbol_paths},
      {"--symbol-server", "URL", "Download missing files from this server", &search.symbol_servers},
      {"--symbol-cache", "FOLDER", "Keep downloads here (default: ~/.cache/aotscope/symbols)",
       &search.cache_folder},
      {"--symbol-timeout", "SECONDS", "Give up on a silent server after this long (default: 30)",
       &search.timeout_seconds},
      {"--source-map", "FROM=TO", "Look under TO for sources recorded under FROM",
       &search.source_maps},
      {"--sysroot", "FOLDER", "Look under FOLDER for files recorded by absolute path",
       &search.sysroot},
  };
}

Invocation::Invocation(CommonOptions options)
    : options_(std::move(options)),
      diagnostics_([](Diagnostics::Severity severity, std::string_view message) {
        tell_user(
            format("{}{}", severity == Diagnostics::Severity::warning ? "warning: " : "", message));
      }),
      finder_(with_progress(options_.search), diagnostics_),
      output_(options_.output.empty() || options_.output == "-"
                  ? std::make_unique<FileOutput>()
                  : std::make_unique<FileOutput>(options_.output)) {
  for (const std::string& path : options_.search.symbol_paths) protect_input(path);
  remove_on_fatal_signal(output_->temporary_path());
  // More threads than this gain nothing, and each one holds buffers.
  const unsigned most_jobs = 4 * available_cpus();
  view_ = {.json = options_.json,
           .palette = Palette::of(!options_.json && wants_color(options_.color, *output_)),
           .jobs = options_.jobs == 0 ? available_cpus() : std::min(options_.jobs, most_jobs)};
}

void Invocation::protect_input(const std::string& path) const {
  if (options_.output.empty()) return;
  std::error_code missing;
  if (fs::equivalent(path, options_.output, missing) ||
      fs::equivalent(path.substr(0, path.rfind('!')), options_.output, missing)) {
    throw OutputFailed{format("cannot write {}: it is also an input", options_.output)};
  }
}

std::optional<Input> Invocation::protected_input(std::optional<Input> input) const {
  if (input) protect_input(input->path);
  return input;
}

std::optional<Input> Invocation::find(const FileRequest& request) {
  return protected_input(finder_.find(request));
}

std::optional<Input> Invocation::find_source(const SourceRequest& request) {
  return protected_input(finder_.find_source(request));
}

Invocation::ImagePtr Invocation::open(const std::string& path) {
  protect_input(path);
  return opened_.emplace_back(open_image(path, environment()));
}

std::vector<Invocation::ImagePtr> Invocation::open_code(const std::string& path) {
  const ImagePtr file = open(path);
  std::vector<ImagePtr> images = file->members();
  images.push_back(file);
  std::erase_if(images,
                [](const ImagePtr& image) { return !image->identity().why_no_code.empty(); });
  if (images.empty()) explain_no_code(file->identity());
  return images;
}

void Invocation::for_each_image(const std::vector<std::string>& paths,
                                const std::function<void(const ImagePtr&, bool)>& visit) {
  const auto visit_file = [&](const std::string& path, bool in_folder) {
    protect_input(path);
    try {
      const ImagePtr image =
          in_folder ? open_if_managed(path, environment()) : open_image(path, environment());
      if (image) diagnostics_.attempt(path, [&] { visit(image, in_folder); });
    } catch (const Error& error) {
      // A folder is often a whole runtime, of which the readable files are what was asked for.
      if (in_folder && error.kind() == Error::Kind::unusable)
        return tell_user(format("warning: {}", error.what()));
      tell_user(error.what());
      (error.kind() == Error::Kind::damaged ? met_damaged_file_ : met_unusable_file_) = true;
    }
  };
  for (const std::string& path : paths) {
    if (std::error_code missing; fs::is_directory(path, missing)) {
      for (const std::string& file : files_under(path)) visit_file(file, true);
    } else {
      visit_file(path, false);
    }
  }
}

ExitStatus Invocation::for_each_selection(const std::string& path,
                                          const std::vector<std::string>& selectors,
                                          const std::function<void(const Selection&)>& visit) {
  const SelectorResult result =
      select_methods(open_code(path), selectors, view_.jobs, diagnostics_);
  for (const Selection& selection : result.selections) {
    diagnostics_.attempt(selection.image().identity().path, [&] { visit(selection); });
  }
  return explain_misses(result.misses, path);
}

ExitStatus Invocation::finish(ExitStatus status) {
  if (const uint64_t more = diagnostics_.withheld()) tell_user(format("and {} more errors", more));
  if (met_unusable_file_) status = ExitStatus::unusable;
  if (status == ExitStatus::unusable) {
    output_.reset();
    return status;
  }
  output_->commit();
  return diagnostics_.damaged() || met_damaged_file_ ? ExitStatus::damaged : status;
}

}  // namespace aotscope
