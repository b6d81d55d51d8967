#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/output.h"
#include "cli/command.h"
#include "open/file_finder.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// The flags that every command takes.
struct CommonOptions {
  bool json = false;
  std::string output;
  unsigned jobs = 0;
  std::string color = "auto";
  SearchOptions search;

  std::vector<Option> options();
};

// Prints "aotscope: message" on standard error, as plain text whatever the message holds.
void tell_user(std::string_view message);

// Says why a file has no methods. Throws instead if it has some that cannot be read.
void explain_no_code(const Identity& identity);

// Says which selectors chose nothing, and suggests near names.
ExitStatus explain_misses(const std::vector<SelectorMiss>& misses, const std::string& path);

// One run of a command: its inputs, its output, and what went wrong on the way.
class Invocation final : private Resolver {
 public:
  using ImagePtr = std::shared_ptr<const Image>;

  explicit Invocation(CommonOptions options);

  const ViewOptions& view() const { return view_; }
  Output& output() { return *output_; }
  Diagnostics& diagnostics() { return diagnostics_; }
  Environment environment() { return {*this, diagnostics_}; }
  const SearchOptions& search() const { return options_.search; }
  bool writes_to_terminal() const { return output_->is_terminal(); }

  // Throws if `-o` names this input. Every file that is opened or found through this is checked.
  void protect_input(const std::string& path) const;

  ImagePtr open(const std::string& path);
  // The images in a file that have code: itself, or a bundle's members. Says why if there is none.
  std::vector<ImagePtr> open_code(const std::string& path);
  // Visits each file, and each managed file under each folder. A file that can't be opened is
  // reported, and the others are still visited.
  void for_each_image(const std::vector<std::string>& paths,
                      const std::function<void(const ImagePtr& image, bool in_folder)>& visit);
  // Visits the chosen methods of each image in a file, and explains each selector that chose none.
  ExitStatus for_each_selection(const std::string& path, const std::vector<std::string>& selectors,
                                const std::function<void(const Selection&)>& visit);

  // Keeps the output file, unless the input was unusable, and gives the process's exit status.
  ExitStatus finish(ExitStatus status);

 private:
  std::optional<Input> find(const FileRequest& request) override;
  std::optional<Input> find_source(const SourceRequest& request) override;
  std::optional<Input> protected_input(std::optional<Input> input) const;

  CommonOptions options_;
  Diagnostics diagnostics_;
  FileFinder finder_;
  std::unique_ptr<FileOutput> output_;
  ViewOptions view_;
  bool met_unusable_file_ = false;
  bool met_damaged_file_ = false;
  // Freeing an image's tables would only delay the exit.
  std::vector<ImagePtr> opened_;
};

}  // namespace aotscope
