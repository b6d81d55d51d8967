#include "tasks/trace_modules.h"

#include <climits>

#include <llvm/ADT/StringRef.h>

#include "open/opener.h"

namespace aotscope {
namespace {

using llvm::StringRef;

// Logs often leave the extension out: "Shop" may be "Shop.dll", and "app" may be "app.exe".
bool is_named(StringRef path, StringRef wanted) {
  const StringRef name = file_name(path.substr(path.rfind('!') + 1));
  return name.equals_insensitive(wanted) ||
         (has_module_extension(name) && name.rsplit('.').first.equals_insensitive(wanted));
}

std::optional<std::string> other_build(const Image& image, const std::string& build_id) {
  const std::string own = build_id.empty() ? "" : image.build_ids().code_id;
  if (own == build_id) return std::nullopt;
  return format("it is of another build (its id is {}, and the log has {})",
                own.empty() ? "missing" : own, build_id);
}

}  // namespace

TraceModules::TraceModules(Sources sources, Environment environment)
    : sources_(std::move(sources)), environment_(environment) {
  for (const auto& image : sources_.images) add(image);
}

TraceModules::Pointer TraceModules::named(std::string_view module, std::string_view build_id,
                                          bool is_surely_module) {
  constexpr size_t most_remembered = 4096;
  if (module.size() + build_id.size() > PATH_MAX) return nullptr;
  if (by_name_.size() >= most_remembered) by_name_.clear();
  const auto [known, is_new] =
      by_name_.try_emplace({std::string(module), StringRef(build_id).lower()});
  if (is_new) known->second = search(module, known->first.second, is_surely_module);
  return known->second;
}

const std::vector<TraceModules::Pointer>& TraceModules::all() {
  for (const std::string& path : std::exchange(sources_.files, {})) {
    const auto is_same = [&](const Pointer& given) {
      return given->image().identity().path == path;
    };
    if (std::ranges::any_of(all_, is_same)) continue;
    std::shared_ptr<const Image> image;
    try {
      image = sources_.open_if_managed(path);
    } catch (const Error& error) {
      // A debug file, for one, is no image.
      if (has_module_extension(path)) environment_.diagnostics.warn(sources_.log, error.what());
    }
    if (image) {
      add(std::move(image));
    } else {
      other_files_.push_back(path);
    }
  }
  return all_;
}

TraceModules::Pointer TraceModules::search(std::string_view module, const std::string& build_id,
                                           bool is_surely_module) {
  const std::string_view name = file_name(module);
  Pointer found = among_given(name, build_id);
  // Any other word before a "+" is more likely a function's name than a file's.
  if (found || !(is_surely_module || has_module_extension(name) || name != module)) return found;

  const bool warns = is_surely_module || has_module_extension(name);
  FileRequest request{.needed_by = sources_.log,
                      .purpose = warns ? "its frames stay as they are" : "",
                      .names = {std::string(name)},
                      .recorded_path = std::string(module)};
  if (!build_id.empty()) request.key = {.kind = BuildKey::Kind::elf, .digits = build_id};
  std::shared_ptr<const Image> image;
  request.mismatch = [&](const Input& file) {
    image = open_image(file, environment_, NativeFiles::accept);
    return other_build(*image, build_id);
  };
  const std::optional<Input> file = environment_.resolver.find(request);
  if (!file) return nullptr;
  // A download is checked under another name than it ends up with.
  if (image->identity().path != file->path)
    image = open_image(*file, environment_, NativeFiles::accept);
  return module_of(std::move(image));
}

TraceModules::Pointer TraceModules::among_given(std::string_view name,
                                                const std::string& build_id) {
  std::vector<Pointer> candidates = all();
  for (const std::string& path : other_files_) {
    try {
      if (is_named(path, name)) candidates.push_back(module_of(sources_.open(path)));
    } catch (const Error&) {
      continue;  // the search that follows says what is wrong, unless it finds a better file
    }
  }
  Pointer found;
  for (const Pointer& candidate : candidates) {
    const Identity& identity = candidate->image().identity();
    const std::optional<std::string> why_not = other_build(candidate->image(), build_id);
    // A build id finds a file under any name: on a phone, every app's code is in a "base.odex".
    if (!is_named(identity.path, name) && (why_not || build_id.empty())) continue;
    if (why_not) {
      environment_.diagnostics.warn(identity.path, "was not used: " + *why_not);
    } else if (!found || !found->image().identity().why_no_code.empty()) {
      found = candidate;
    }
  }
  return found;
}

TraceModules::Pointer TraceModules::module_of(std::shared_ptr<const Image> image) const {
  return std::make_shared<SymbolModule>(std::move(image), environment_);
}

void TraceModules::add(std::shared_ptr<const Image> image) {
  const Pointer module = module_of(std::move(image));
  all_.push_back(module);
  all_.insert(all_.end(), module->members().begin(), module->members().end());
}

}  // namespace aotscope
