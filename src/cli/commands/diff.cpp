#include "tasks/diff.h"

#include <charconv>
#include <cmath>
#include <map>

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Process.h>

#include "base/input.h"
#include "cli/invocation.h"
#include "cli/progress.h"
#include "views/diff_view.h"
#include "views/size_view.h"

namespace aotscope {
namespace {

using ImagePtr = Invocation::ImagePtr;

struct BuiltFile {
  ImagePtr image;  // null if the build lacks the file, or it is not managed
  uint64_t size = 0;
};
using FilePairs = std::map<std::string, std::array<BuiltFile, 2>>;

// Calls visit(path, size) for each file with any bytes, managed or not.
template <typename Visit>
void for_each_file(const std::string& folder, Visit visit) {
  namespace fs = llvm::sys::fs;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error, false), end; !error && at != end;
       at.increment(error)) {
    fs::file_status status;
    if (!fs::status(at->path(), status) && fs::is_regular_file(status) && status.getSize() > 0)
      visit(at->path(), status.getSize());
  }
  if (error) throw_unusable("{}: {}", folder, error.message());
}

// How much the files may grow together.
struct Budget {
  double amount = 0;
  bool is_percent = false;

  static Budget parse(std::string_view text) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"", 1},     {"b", 1},       {"%", 1},         {"k", 1 << 10}, {"kib", 1 << 10},
        {"kb", 1e3}, {"m", 1 << 20}, {"mib", 1 << 20}, {"mb", 1e6}};
    double number = -1;
    const char* end =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr;
    const std::string unit = llvm::StringRef(end, text.end() - end).trim().lower();
    for (const auto& [name, bytes] : units) {
      if (unit == name && number >= 0 && std::isfinite(number))
        return {number * bytes, name == "%"};
    }
    throw_unusable("--max-growth: '{}' is not like 4096, 64KiB, 1.5MB or 2%", text);
  }

  // Empty if the growth is within the budget.
  std::string excess(const DiffTotals& totals) const {
    const double allowed =
        is_percent ? amount * static_cast<double>(totals.old_size) / 100 : amount;
    const uint64_t growth = totals.new_size - std::min(totals.old_size, totals.new_size);
    if (static_cast<double>(growth) <= allowed) return {};
    return format("Over budget: grew by {} bytes, and {} are allowed.", grouped_digits(growth),
                  grouped_digits(static_cast<uint64_t>(allowed)));
  }
};

class DiffCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {
        .name = "diff",
        .summary = "Show which methods changed between two builds, and how",
        .examples = R"(
  aotscope diff old/Shop.dll new/Shop.dll                Added, removed and changed methods
  aotscope diff old/Shop.dll new/Shop.dll Cart.Total -y  One method's code, side by side
  aotscope diff old/ new/ --max-growth 2% --markdown     For CI: a summary, and 1 if over budget)",
        .options = {
            {"OLD", "", "An image, a bundle or a folder", &paths_[0], true},
            {"NEW", "", "The same, of the other build", &paths_[1], true},
            selector_arguments(selectors_),
            {"-y,--side-by-side", "", "Show the two listings beside each other", &side_by_side_},
            {"-U,--context", "N", "Show N lines around each difference (default: 3)", &context_},
            {"-W,--width", "N", "Fit -y in N columns (default: the terminal's, or 160)", &width_},
            {"-n,--top", "N",
             "List the N methods whose size moved most (default: all; 20 in Markdown)", &top_},
            {"--summary", "", "Print only the totals of the files", &summary_},
            {"--markdown", "", "Print a summary for a pull request", &markdown_},
            {"--exit-code", "", "Exit with 1 if a method or the set of files differs", &exit_code_},
            {"--max-growth", "SIZE", "Exit with 1 if the files grew by more: 4096, 64KiB or 2%",
             &max_growth_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    if (markdown_ && invocation.view().json)
      throw_unusable("--markdown and --json exclude each other");
    const std::optional<Budget> budget =
        max_growth_ == no_budget ? std::nullopt : std::optional(Budget::parse(max_growth_));
    const FilePairs pairs = open_pairs(invocation);
    const std::vector<FileDiff> files = compare(pairs, invocation);
    const bool missed = explain_selectors(files, invocation) == ExitStatus::negative;
    if (missed && !chose_any(files)) return ExitStatus::negative;

    const DiffTotals totals(files);
    const std::string excess = budget ? budget->excess(totals) : "";
    print(files, excess, invocation);
    if (!excess.empty()) tell_user(excess);
    const bool fails = !excess.empty() || missed || (exit_code_ && totals.any_difference);
    return fails ? ExitStatus::negative : ExitStatus::done;
  }

 private:
  // Two files are a pair whatever their names; in folders, those at the same relative path.
  FilePairs open_pairs(Invocation& invocation) const {
    const bool in_folders = llvm::sys::fs::is_directory(paths_[0]);
    if (in_folders != llvm::sys::fs::is_directory(paths_[1])) {
      invocation.open(paths_[in_folders ? 1 : 0]);  // a missing file is the likelier mistake
      throw_unusable("cannot compare a file with a folder");
    }
    if (!in_folders) return {{std::string(file_name(paths_[1])), open_files(invocation)}};
    FilePairs pairs;
    bool any_is_managed = false;
    for (size_t side = 0; side < paths_.size(); ++side) {
      const auto entry = [&](const std::string& path) -> BuiltFile& {
        return pairs[path.substr(path.find_first_not_of('/', paths_[side].size()))][side];
      };
      invocation.for_each_image({paths_[side]}, [&](const ImagePtr& image, bool) {
        entry(image->identity().path).image = image;
        any_is_managed = true;
      });
      for_each_file(paths_[side],
                    [&](const std::string& path, uint64_t size) { entry(path).size = size; });
    }
    if (!any_is_managed) throw_unusable("neither folder holds managed code");
    return pairs;
  }

  // Silence about a file without code would say that its methods were compared.
  std::array<BuiltFile, 2> open_files(Invocation& invocation) const {
    std::array<BuiltFile, 2> files;
    bool any_has_code = false;
    for (size_t side = 0; side < paths_.size(); ++side) {
      const Image& image = *(files[side].image = invocation.open(paths_[side]));
      if (image.identity().why_no_code.empty() || !image.members().empty()) {
        any_has_code = true;
      } else {
        invocation.diagnostics().warn(paths_[side], image.identity().why_no_code);
      }
    }
    if (exit_code_ && !any_has_code)
      throw_unusable("--exit-code: neither file has code to compare");
    return files;
  }

  std::vector<FileDiff> compare(const FilePairs& pairs, Invocation& invocation) const {
    std::vector<FileDiff> files;
    Progress progress("comparing");
    for (const auto& pair : pairs) {
      const auto advance = [&](size_t done, size_t total) {
        progress.update(files.size() * total + done, pairs.size() * total, pair.first);
      };
      const auto& [before, after] = pair.second;
      FileDiff file =
          diff_images(pair.first, before.image, after.image,
                      {selectors_, invocation.view().jobs, advance}, invocation.diagnostics());
      if (!before.image) file.old_size = before.size;
      if (!after.image) file.new_size = after.size;
      files.push_back(std::move(file));
    }
    return files;
  }

  static bool chose_any(std::span<const FileDiff> files) {
    return std::ranges::any_of(
        files, [](const FileDiff& file) { return file.unchanged + file.changes.size() > 0; });
  }

  ExitStatus explain_selectors(std::span<const FileDiff> files, Invocation& invocation) const {
    if (selectors_.empty()) return ExitStatus::done;
    std::vector<ImagePtr> images;
    for (const FileDiff& file : files)
      images.insert(images.end(), file.images.begin(), file.images.end());
    const SelectorResult result =
        select_methods(images, selectors_, invocation.view().jobs, invocation.diagnostics());
    return explain_misses(result.misses, paths_[1]);
  }

  void print(std::span<const FileDiff> files, std::string_view excess,
             Invocation& invocation) const {
    constexpr size_t rows_in_markdown = 20;
    const ViewOptions& view = invocation.view();
    const size_t top = top_ != 0 ? top_ : SIZE_MAX;
    const bool with_code = !selectors_.empty() && !markdown_;
    Text out;
    for (const FileDiff& file : files) {
      if (view.json && !file.why_by_size.empty())
        invocation.diagnostics().warn(paths_[1], "compared by size only: " + file.why_by_size);
      if (view.json && summary_) write_file_json(file, out);
      if (summary_ || (!view.json && !with_code)) continue;
      for (const MethodChange& change :
           std::span(file.changes).first(std::min(top, file.changes.size()))) {
        std::vector<DiffLine> lines;
        if (with_code && file.why_by_size.empty())
          lines = diff_listings(change, invocation.diagnostics());
        view.json ? write_change_json(file, change, lines, out)
                  : write_listing_diff(change, lines, style(), view.palette, out);
      }
      invocation.output().write(out.view());
      out.clear();
    }
    if (markdown_) {
      write_diff_markdown(files, summary_ ? 0 : top_ != 0 ? top : rows_in_markdown, excess, out);
    } else if (!view.json) {
      write_diff_text(files, summary_ || with_code ? 0 : top, view.palette, out);
    }
    invocation.output().write(out.view());
  }

  ListingDiffStyle style() const {
    constexpr unsigned usual_width = 160;
    const unsigned width = width_ != 0 ? width_ : llvm::sys::Process::StandardOutColumns();
    return {context_, !side_by_side_ ? 0
                      : width == 0   ? usual_width
                                     : std::clamp(width, 40U, 1000U)};
  }

  // Not empty, which is what an unset variable in a script gives.
  static constexpr std::string_view no_budget = "none";

  std::array<std::string, 2> paths_;
  std::vector<std::string> selectors_;
  std::string max_growth_{no_budget};
  unsigned context_ = 3;
  unsigned width_ = 0;
  unsigned top_ = 0;
  bool side_by_side_ = false;
  bool summary_ = false;
  bool markdown_ = false;
  bool exit_code_ = false;
};

const CommandRegistration registration(120, make_command<DiffCommand>);

}  // namespace
}  // namespace aotscope
