#include "tasks/symbol_module.h"

#include <climits>

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include "open/native_part.h"

namespace aotscope {
namespace {

// The same for each spelling of a path. The folder counts, since symbols are looked for there.
std::string file_identity(const std::string& path) {
  namespace fs = llvm::sys::fs;
  // What follows a "!" may be an entry of the file before it.
  for (const size_t end : {path.size(), path.find('!'), path.rfind('!')}) {
    const llvm::StringRef file = llvm::StringRef(path).take_front(end);
    const llvm::StringRef folder = llvm::sys::path::parent_path(file);
    fs::UniqueID file_id;
    fs::UniqueID folder_id;
    if (fs::getUniqueID(file, file_id) || fs::getUniqueID(folder.empty() ? "." : folder, folder_id))
      continue;
    return format("{} {} {} {}", file_id.getDevice(), file_id.getFile(), folder_id.getFile(),
                  path.substr(file.size()));
  }
  return "missing " + path;
}

}  // namespace

const SymbolModule* SymbolModule::native_part() const {
  if (!has_native_part(*image_)) return nullptr;
  const auto open = [&] {
    std::unique_ptr<const SymbolModule> part;
    environment_.diagnostics.attempt(image_->identity().path, [&] {
      part = std::make_unique<SymbolModule>(open_native_part(*image_, environment_), environment_);
    });
    return part;
  };
  return native_part_.get(open).get();
}

const SymbolModule* SymbolModule::native_part_at(Rva address) const {
  if (!has_native_part(*image_)) return nullptr;
  const SymbolModule* part = nullptr;
  environment_.diagnostics.attempt(image_->identity().path, [&] {
    const SymbolModule* native = is_in_managed_part(*image_, address) ? nullptr : native_part();
    if (native == nullptr) return;
    const std::optional<Method> function = native->image().method_at(address);
    if (function && !is_in_managed_part(*image_, function->address)) part = native;
  });
  return part;
}

const SymbolModule* SymbolModule::code() const {
  return image_->identity().why_no_code.empty() ? this : native_part();
}

const std::vector<std::shared_ptr<const SymbolModule>>& SymbolModule::members() const {
  return members_.get([&] {
    std::vector<std::shared_ptr<const SymbolModule>> modules;
    for (auto& member : image_->members()) {
      modules.push_back(std::make_shared<SymbolModule>(std::move(member), environment_));
    }
    return modules;
  });
}

std::vector<uint32_t> SymbolModule::find(std::string_view name, MethodNames::Scope scope) const {
  std::vector<uint32_t> matches;
  environment_.diagnostics.attempt(image_->identity().path, [&] {
    const auto index = [&] { return MethodNames(*image_, scope, environment_.diagnostics); };
    matches = names_[static_cast<size_t>(scope)].get(index).find(name);
  });
  return matches;
}

const SymbolModule* SymbolModule::expect_code() const {
  const SymbolModule* found = code();
  if (found == nullptr && !has_native_part(*image_)) {
    environment_.diagnostics.warn(image_->identity().path, image_->identity().why_no_code);
  }
  return found;
}

const std::string& ModuleCache::key_of(const std::string& path) {
  constexpr size_t most_remembered = 4096;
  if (keys_.size() >= most_remembered) keys_.clear();
  const auto [key, is_new] = keys_.try_emplace(path);
  if (is_new) key->second = file_identity(path);
  return key->second;
}

bool ModuleCache::keep(Pointer module) {
  const std::lock_guard lock(mutex_);
  const std::string& key = key_of(module->image().identity().path);
  return kept_.try_emplace(key, std::move(module)).second;
}

ModuleCache::Entry ModuleCache::try_open(std::string_view path) {
  constexpr size_t most_open = 512;
  if (path.size() > PATH_MAX || path.find('\0') != std::string_view::npos) {
    return {.error = "is not a path"};
  }
  const std::string file(path);
  const std::lock_guard lock(mutex_);
  const std::string& key = key_of(file);
  if (const auto kept = kept_.find(key); kept != kept_.end()) return {kept->second};
  if (slots_.size() >= most_open && !slots_.contains(key)) {
    slots_.erase(std::ranges::min_element(slots_, {}, [](auto& at) { return at.second.last_use; }));
  }
  const auto [slot, is_new] = slots_.try_emplace(key);
  slot->second.last_use = ++uses_;
  Entry& entry = slot->second.entry;
  if (!is_new) return entry;
  try {
    entry.module = std::make_shared<SymbolModule>(open_(file), environment_);
  } catch (const Error& error) {
    llvm::StringRef cause = error.what();
    cause.consume_front(file + ": ");
    entry.error = cause;
    entry.is_damaged = error.kind() == Error::Kind::damaged;
  }
  return entry;
}

ModuleCache::Entry ModuleCache::open(std::string_view path) {
  Entry entry = try_open(path);
  if (entry.is_damaged) {
    diagnostics().damage(path, Error(Error::Kind::damaged, entry.error));
  } else if (!entry.module) {
    diagnostics().warn(path.substr(0, PATH_MAX), entry.error);
  }
  return entry;
}

bool has_module_extension(std::string_view name) {
  const llvm::StringRef text = name;
  const auto is_suffix = [&](llvm::StringRef end) { return text.ends_with_insensitive(end); };
  return text.contains(".so.") ||
         std::ranges::any_of(std::array{".dll", ".exe", ".so", ".dylib", ".odex", ".oat"},
                             is_suffix);
}

}  // namespace aotscope
