#include "tasks/trace_modules.h"

#include <climits>

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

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

// Of a path from any system, without "." and "..". An entry of a bundle counts as a file in a
// folder.
std::string plain_path(StringRef path) {
  llvm::SmallString<256> plain(path.lower());
  std::ranges::replace_if(plain, [](char c) { return c == '\\' || c == '!'; }, '/');
  llvm::sys::path::remove_dots(plain, true);
  return plain.str().str();
}

// Grows with the number of parts that a file's path and a logged one have in common at their ends.
size_t likeness(StringRef path, StringRef logged) {
  llvm::SmallString<256> absolute(path);
  if (llvm::sys::fs::make_absolute(absolute)) absolute = path;
  const std::string ours = plain_path(absolute);
  const std::string theirs = plain_path(logged);
  namespace parts = llvm::sys::path;
  size_t count = 0;
  for (auto a = parts::rbegin(ours), b = parts::rbegin(theirs);
       a != parts::rend(ours) && b != parts::rend(theirs); ++a, ++b) {
    // A name that lacks its extension fits a little less well than a whole one.
    if (*a != *b && count > 0) break;
    count += *a == *b ? 2 : 1;
  }
  return count;
}

std::optional<std::string> other_build(const SymbolModule& module, const std::string& build_id) {
  if (build_id.empty()) return std::nullopt;
  const SymbolModule* code = module.code();
  const std::string own = (code != nullptr ? *code : module).image().build_ids().code_id;
  if (own == build_id) return std::nullopt;
  return format("it is of another build (its id is {}, and the log has {})",
                own.empty() ? "missing" : own, build_id);
}

}  // namespace

TraceModules::TraceModules(Sources sources, Environment environment)
    : sources_(std::move(sources)), environment_(environment), cache_(sources_.open, environment) {
  for (const auto& image : sources_.images) add(image);
}

std::vector<TraceModules::Pointer> TraceModules::named_by(const LoggedFrame& frame) {
  constexpr size_t most_remembered = 4096;
  if (frame.module.size() + frame.build_id.size() > PATH_MAX) return {};
  if (paths_.size() >= most_remembered) paths_.clear();
  const bool needs_il = frame.kind == LoggedFrame::Kind::il_offset;
  const auto [known, is_new] =
      paths_.try_emplace({std::string(frame.module), StringRef(frame.build_id).lower(), needs_il,
                          needs_il || frame.position == LoggedFrame::Position::after_call});
  if (is_new) known->second = search(known->first);
  std::vector<Pointer> modules;
  for (const std::string& path : known->second) {
    if (Pointer module = cache_.open(path).module) modules.push_back(std::move(module));
  }
  return modules;
}

const std::vector<TraceModules::Pointer>& TraceModules::all() {
  for (const std::string& path : std::exchange(sources_.files, {})) {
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

std::vector<std::string> TraceModules::search(const Wanted& wanted) {
  const std::string_view name = file_name(wanted.module);
  const bool warns = wanted.is_surely_module || has_module_extension(name);
  std::vector<std::string> given = among_given(wanted);
  // Any other word before a "+" is more likely a function's name than a file's.
  if (!given.empty() || (!warns && name == wanted.module)) return given;

  FileRequest request{.needed_by = sources_.log,
                      .purpose = warns ? "its frames stay as they are" : "",
                      .names = {std::string(name)},
                      .recorded_path = wanted.module};
  if (!wanted.build_id.empty())
    request.key = {.kind = BuildKey::Kind::elf, .digits = wanted.build_id};
  // Not through the cache: a download is checked under another name than it ends up with.
  request.mismatch = [&](const Input& file) {
    return other_build({open_image(file, environment_, NativeFiles::accept), environment_},
                       wanted.build_id);
  };
  const std::optional<Input> file = environment_.resolver.find(request);
  if (!file) return {};
  return {file->path};
}

std::vector<std::string> TraceModules::among_given(const Wanted& wanted) {
  const std::string_view name = file_name(wanted.module);
  std::vector<Pointer> candidates = all();
  for (const std::string& path : other_files_) {
    // The search that follows says what is wrong with a file, unless it finds a better one.
    if (Pointer module = is_named(path, name) ? cache_.try_open(path).module : nullptr) {
      candidates.push_back(std::move(module));
    }
  }
  std::vector<std::string> best;
  std::pair<bool, size_t> best_rank;
  for (const Pointer& candidate : candidates) {
    const Identity& identity = candidate->image().identity();
    const std::optional<std::string> why_not = other_build(*candidate, wanted.build_id);
    // A build id finds a file under any name: on a phone, every app's code is in a "base.odex".
    if (!is_named(identity.path, name) && (why_not || wanted.build_id.empty())) continue;
    if (why_not) {
      environment_.diagnostics.warn(identity.path, "was not used: " + *why_not);
      continue;
    }
    const bool can_answer =
        wanted.needs_il ? identity.bytecode == Bytecode::il : candidate->code() != nullptr;
    const std::pair rank(can_answer, likeness(identity.path, wanted.module));
    if (rank > best_rank) best.clear();
    best_rank = std::max(best_rank, rank);
    if (rank == best_rank) best.push_back(identity.path);
  }
  return best;
}

void TraceModules::add(std::shared_ptr<const Image> image) {
  const Pointer module = std::make_shared<SymbolModule>(std::move(image), environment_);
  if (!cache_.keep(module)) return;
  all_.push_back(module);
  for (const Pointer& member : module->members()) {
    if (cache_.keep(member)) all_.push_back(member);
  }
}

}  // namespace aotscope
