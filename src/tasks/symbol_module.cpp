#include "tasks/symbol_module.h"

#include <climits>

#include <llvm/ADT/StringRef.h>

#include "open/native_part.h"

namespace aotscope {

const SymbolModule* SymbolModule::native_part_at(Rva address) const {
  if (!has_native_part(*image_)) return nullptr;
  const SymbolModule* part = nullptr;
  environment_.diagnostics.attempt(image_->identity().path, [&] {
    // The linker's symbols would give the padding between methods to a neighbour.
    const std::span<const Method> methods = image_->methods();
    const auto is_managed = [&](Rva at) {
      return !methods.empty() && at >= methods.front().address &&
             at < methods.back().address + methods.back().size;
    };
    if (is_managed(address)) return;
    const SymbolModule& native = *native_part_.get([&] {
      return std::make_unique<SymbolModule>(open_native_part(*image_, environment_), environment_);
    });
    const std::optional<Method> function = native.image().method_at(address);
    if (function && !is_managed(function->address)) part = &native;
  });
  return part;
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

bool SymbolModule::expect_code() const {
  const Identity& identity = image_->identity();
  if (identity.why_no_code.empty()) return true;
  environment_.diagnostics.warn(identity.path, identity.why_no_code);
  return false;
}

void ModuleCache::keep(const std::string& path, std::shared_ptr<const Image> image) {
  const std::lock_guard lock(mutex_);
  slots_[path] = {{std::make_shared<SymbolModule>(std::move(image), environment_)}, UINT64_MAX};
}

ModuleCache::Entry ModuleCache::open(std::string_view path) {
  constexpr size_t most_open = 512;
  if (path.size() > PATH_MAX || path.find('\0') != std::string_view::npos) {
    return {.error = "is not a path"};
  }
  const std::string key(path);
  const std::lock_guard lock(mutex_);
  if (slots_.size() >= most_open && !slots_.contains(key)) {
    slots_.erase(std::ranges::min_element(slots_, {}, [](auto& at) { return at.second.last_use; }));
  }
  const auto [slot, is_new] = slots_.try_emplace(key);
  slot->second.last_use = std::max(slot->second.last_use, ++uses_);
  Entry& entry = slot->second.entry;
  if (!is_new) return entry;
  try {
    entry.module = std::make_shared<SymbolModule>(open_(key), environment_);
  } catch (const Error& error) {
    llvm::StringRef cause = error.what();
    cause.consume_front(key + ": ");
    entry.error = cause;
    if (error.kind() == Error::Kind::damaged) {
      environment_.diagnostics.damage(key, Error(error.kind(), entry.error));
    } else {
      environment_.diagnostics.warn(key, entry.error);
    }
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
