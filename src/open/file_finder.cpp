#include "open/file_finder.h"

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "open/store_layout.h"

namespace aotscope {
namespace {

namespace fs = std::filesystem;
using Kind = BuildKey::Kind;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

std::string with_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

bool has_drive(std::string_view path) { return path.size() > 2 && path[1] == ':'; }

// A recorded path from any system, without its root and with no ".." left that could climb out of a
// folder that it is put under.
fs::path below_root(const std::string& recorded) {
  const fs::path rooted = "/" + with_slashes(recorded.substr(has_drive(recorded) ? 2 : 0));
  return rooted.lexically_normal().relative_path();
}

// The folder of a file, or of the bundle that holds it.
fs::path folder_of(const std::string& path) {
  const fs::path file = is_file(path) ? path : path.substr(0, path.rfind('!'));
  return file.has_parent_path() ? file.parent_path() : ".";
}

// One search on disk. It keeps the first file that passes, and why the first that failed did so.
class Search {
 public:
  Search(const Mismatch& mismatch, bool ignores_case)
      : mismatch_(mismatch), ignores_case_(ignores_case) {}

  // Devices and FIFOs are never opened, whatever a file has recorded.
  void try_file(const fs::path& path, bool is_expected = true) {
    if (found || !is_file(path)) return;
    std::optional<std::string> why;
    try {
      Input file = Input::map(path);
      why = why_rejected(mismatch_, file);
      if (!why) found = std::move(file);
    } catch (const Error& error) {
      why = error.what();
    }
    if (why && is_expected && rejection.empty()) {
      rejection = format("{} was not used: {}", path.string(), *why);
    }
  }

  void try_under(const fs::path& folder, const fs::path& relative) {
    if (found) return;
    try_file(folder / relative);
    if (found || !ignores_case_) return;
    fs::path path = folder;
    for (const fs::path& part : relative) {
      const std::optional<fs::path> entry = entry_like(path, part);
      if (!entry) return;
      path = *entry;
    }
    if (path != folder / relative) try_file(path);
  }

  // An absolute path. With a sysroot, this machine's own file is most likely of another build, so
  // it is tried only if that would be noticed.
  void try_recorded(const std::string& recorded, const std::string& sysroot, bool checks_id) {
    if (recorded.find('\0') != std::string::npos) return;
    if (!sysroot.empty()) try_under(sysroot, below_root(recorded));
    if (recorded.starts_with('/') && (sysroot.empty() || checks_id)) try_file(recorded);
  }

  std::optional<Input> found;
  std::string rejection;

 private:
  // Windows ignores letter case, so what it recorded need not be how a file is spelled.
  static std::optional<fs::path> entry_like(const fs::path& folder, const fs::path& name) {
    std::error_code error;
    if (fs::exists(folder / name, error)) return folder / name;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
      if (llvm::StringRef(file_name(entry->path().native())).equals_insensitive(name.native())) {
        return entry->path();
      }
    }
    return std::nullopt;
  }

  const Mismatch& mismatch_;
  bool ignores_case_;
};

std::vector<std::string> plain_names(const FileRequest& request) {
  std::vector<std::string> names;
  for (const std::string& recorded : request.names) {
    std::optional<std::string> name = plain_file_name(recorded);
    if (name && std::ranges::find(names, *name) == names.end()) names.push_back(std::move(*name));
  }
  return names;
}

bool checks_id(const FileRequest& request) {
  return request.mismatch && request.key.kind != Kind::none;
}

// A file that the user named counts under any name, if there is an id to know it by.
void try_given_file(Search& search, const fs::path& file, const FileRequest& request,
                    const std::vector<std::string>& names, bool is_the_only_one) {
  const auto has_name = [&](llvm::StringRef name) {
    return name.equals_insensitive(file.filename().native());
  };
  const auto has_extension = [&](const fs::path& name) {
    return name.extension() == file.extension();
  };
  if (std::ranges::any_of(names, has_name)) {
    search.try_file(file);
  } else if (checks_id(request)) {
    search.try_file(file, is_the_only_one && std::ranges::any_of(names, has_extension));
  }
}

void search_disk(Search& search, const FileRequest& request, const SearchOptions& options) {
  const std::vector<std::string> names = plain_names(request);
  const std::vector<std::string> stores = store_paths(request);
  const bool is_elf_debug = request.key.kind == Kind::elf_debug;
  const auto try_folder = [&](const fs::path& folder, bool may_be_store) {
    for (const std::string& name : names) {
      // A debug link may give the program's own name, for use in another folder.
      if (!is_elf_debug || folder / name != request.needed_by) search.try_under(folder, name);
      if (is_elf_debug) search.try_file(folder / ".debug" / name);
    }
    if (!may_be_store) return;
    for (const std::string& path : stores) search.try_under(folder, path);
  };

  const fs::path home = folder_of(request.needed_by);
  try_folder(home, request.key.kind == Kind::macho_debug);
  for (const std::string& given : options.symbol_paths) {
    if (is_file(given)) {
      try_given_file(search, given, request, names, options.symbol_paths.size() == 1);
    } else {
      try_folder(given, true);
    }
  }
  if (search.found) return;
  std::error_code error;
  if (fs::is_symlink(request.needed_by, error)) {
    try_folder(folder_of(fs::canonical(request.needed_by, error)), false);
  }
  if (!request.recorded_path.empty()) {
    search.try_recorded(request.recorded_path, options.sysroot, checks_id(request));
  }
  if (is_elf_debug) {
    const fs::path system = options.sysroot + "/usr/lib/debug";
    const fs::path place = fs::absolute(home, error).lexically_normal();
    const fs::path inside = place.lexically_relative(fs::absolute(options.sysroot + "/", error));
    try_folder(system, true);
    try_folder(system / below_root(inside), false);
  }
}

std::string explain_miss(const FileRequest& request, const SearchOptions& options,
                         const std::string& rejection, const std::vector<std::string>& misses) {
  const std::vector<std::string> names = plain_names(request);
  const std::string name = names.empty() ? "a file with no usable name" : names.front();
  std::string message = rejection;
  if (message.empty()) {
    std::vector<std::string> places = {folder_of(request.needed_by)};
    places.insert(places.end(), options.symbol_paths.begin(), options.symbol_paths.end());
    message = format("{} was not found in {}", name, llvm::join(places, " or "));
    if (request.recorded_path != file_name(request.recorded_path)) {
      message += format(" or at {}", request.recorded_path);
      if (!options.sysroot.empty()) message += format(" under {}", options.sysroot);
    }
  }
  for (const std::string& miss : misses) message += "; " + miss;
  const bool could_download = options.symbol_servers.empty() && symbol_server_key(request);
  return format("{}; without {}, {}. Supply it with --symbols{}", message,
                rejection.empty() ? "it" : "the right " + name, request.purpose,
                could_download ? " or --symbol-server" : "");
}

// What follows the folder `from` in a path, if the path is under it.
std::optional<std::string> path_below(const std::string& from, const std::string& recorded) {
  const std::string folder = llvm::StringRef(with_slashes(from)).rtrim('/').str() + "/";
  const std::string path = with_slashes(recorded);
  const bool is_below = has_drive(path) ? llvm::StringRef(path).starts_with_insensitive(folder)
                                        : path.starts_with(folder);
  if (is_below) return path.substr(folder.size());
  return from.empty() ? std::optional(path) : std::nullopt;
}

}  // namespace

FileFinder::FileFinder(SearchOptions options, Diagnostics& diagnostics)
    : options_(std::move(options)), diagnostics_(diagnostics), servers_(options_, diagnostics) {
  for (const std::string& rule : options_.source_maps) {
    if (rule.find('=') == std::string::npos)
      throw_unusable("--source-map {}: must be FROM=TO", rule);
  }
}

std::optional<Input> FileFinder::find(const FileRequest& request) {
  Search search(request.mismatch,
                request.key.kind != Kind::elf && request.key.kind != Kind::elf_debug);
  search_disk(search, request, options_);
  std::vector<std::string> misses;
  if (!search.found) search.found = servers_.fetch(request, misses);
  if (!search.found && request.on_miss) {
    if (!search.rejection.empty()) misses.insert(misses.begin(), search.rejection);
    request.on_miss(llvm::join(misses, "; "));
  } else if (!search.found && !request.purpose.empty()) {
    diagnostics_.warn(request.needed_by, explain_miss(request, options_, search.rejection, misses));
  }
  return std::move(search.found);
}

std::optional<Input> FileFinder::find_source(const SourceRequest& request) {
  if (request.recorded_path.find('\0') != std::string::npos) return std::nullopt;
  Search search(request.mismatch, has_drive(request.recorded_path));
  for (const std::string& rule : options_.source_maps) {
    const size_t equals = rule.find('=');
    if (const auto rest = path_below(rule.substr(0, equals), request.recorded_path)) {
      search.try_under(rule.substr(equals + 1), below_root(*rest));
    }
  }
  // Without a checksum, a symbol file could have any file on this machine printed as its source.
  if (request.mismatch) search.try_recorded(request.recorded_path, options_.sysroot, true);
  if (!search.found && !search.rejection.empty()) {
    diagnostics_.warn(request.needed_by, search.rejection);
  }
  return std::move(search.found);
}

}  // namespace aotscope
