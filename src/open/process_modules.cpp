#include "open/process_modules.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "open/unmapped_assembly.h"

namespace aotscope {
namespace {

// Whether a mapping of a file is the first of a load of it. Where the headers share their page of
// the file with the first segment, both mappings start at offset 0.
bool starts_module(const Mapping& mapping, const Mapping* before) {
  constexpr uint64_t largest_page = 64 << 10;
  if (mapping.whole_module) return true;
  if (mapping.file_offset != 0) return false;
  return before == nullptr || before->path != mapping.path || before->file_offset != 0 ||
         before->size > largest_page || mapping.start - before->start > 2 * largest_page;
}

std::vector<std::string> one_file_of_each_folder(const Process& process) {
  constexpr size_t most_folders = 8;
  std::set<std::string_view> folders;
  std::vector<std::string> paths;
  for (const Mapping& mapping : process.mappings) {
    const std::string_view path = mapping.path;
    const bool is_assembly_or_program =
        path.ends_with(".dll") || file_name(path).find(".so") == std::string::npos;
    if (!path.starts_with('/') || !is_module_path(path) || !is_assembly_or_program ||
        paths.size() == most_folders)
      continue;
    if (folders.insert(path.substr(0, path.rfind('/'))).second)
      paths.push_back(process.root + mapping.path);
  }
  return paths;
}

}  // namespace

ProcessModules::ProcessModules(const Process& process, Environment environment)
    : process_(process), diagnostics_(environment.diagnostics), resolver_(environment.resolver) {
  std::unordered_map<std::string_view, Owner> latest;
  const Mapping* before = nullptr;
  for (const Mapping& mapping : process.mappings) {
    Owner& added = owners_.emplace_back();
    if (!is_module_path(mapping.path)) continue;
    Owner& owner = latest[mapping.path];
    const bool is_new_file = owner.file == nullptr || mapping.whole_module;
    if (is_new_file) {
      owner.file = &files_.emplace_back(process, resolver_, mapping);
    } else {
      owner.file->mapped.add(mapping);
    }
    // A bundle's assemblies may be mapped below the program that holds them.
    if (starts_module(mapping, before) || is_new_file) {
      owner.module = list_.size();
      list_.push_back({mapping.path, mapping.start - mapping.file_offset});
    }
    added = owner;
    before = &mapping;
  }
  resolver_.neighbours = one_file_of_each_folder(process);
  resolver_.loaded_files = [this](std::string_view name) { return find_loaded(name); };
}

const ProcessModules::Owner* ProcessModules::owner_of(const Mapping* mapping) const {
  if (mapping == nullptr) return nullptr;
  const Owner& owner = owners_[static_cast<size_t>(mapping - process_.mappings.data())];
  return owner.file != nullptr ? &owner : nullptr;
}

const Module* ProcessModules::module_at(ProcessAddress address) const {
  const Owner* owner = owner_of(process_.mapping_at(address));
  return owner != nullptr ? &list_[owner->module] : nullptr;
}

const Bundle* ProcessModules::bundle_in(const File& file) const {
  const std::optional<Bundle>& bundle = file.bundle.get([&] {
    std::optional<Bundle> found;
    if (const Input* input = file.mapped.original()) {
      diagnostics_.attempt(input->path, [&] { found = Bundle::find_in(*input); });
    }
    return found;
  });
  return bundle ? &*bundle : nullptr;
}

const LoadedModule* ProcessModules::module_in(File& file, const Bundle::Entry* entry) const {
  const auto [slot, is_new] = file.modules.try_emplace(entry != nullptr ? entry->offset : 0);
  if (is_new) slot->second = entry != nullptr ? open_entry(file, *entry) : open_file(file);
  return refused_.contains(slot->second.get()) ? nullptr : slot->second.get();
}

void ProcessModules::refuse_file(ProcessAddress header) {
  if (const LoadedModule* module = place_of(header).module) refused_.insert(module);
}

void ProcessModules::warn_unchecked(const Input& file) const {
  diagnostics_.warn(file.path,
                    "its build is unchecked, as the dump has no id for it: if the process ran "
                    "another, names and lines are wrong");
}

std::unique_ptr<LoadedModule> ProcessModules::open_file(const File& file) const {
  std::unique_ptr<LoadedModule> module = LoadedModule::open(file.mapped, environment());
  if (module && module->is_original() && !file.mapped.can_tell_build(module->file().input.bytes)) {
    warn_unchecked(module->file().input);
  }
  return module;
}

// A bundle's build id is its host's, which all programs for one runtime share. Each assembly has a
// time stamp of its own in its headers.
std::unique_ptr<LoadedModule> ProcessModules::open_entry(const File& file,
                                                         const Bundle::Entry& entry) const {
  constexpr uint64_t headers_size = 256;
  const Bundle& bundle = *bundle_in(file);
  const Input input = bundle.read(entry);
  std::unique_ptr<LoadedModule> module = LoadedModule::open({input}, true, environment());
  if (!module) return nullptr;
  const auto is_same = file.mapped.had_at(entry.offset, input.bytes.clipped(0, headers_size));
  if (!is_same) warn_unchecked(bundle.file());
  if (is_same.value_or(true)) return module;
  diagnostics_.warn(input.path, "not used: it is of another build than the one in the dump");
  return nullptr;
}

ProcessModules::Place ProcessModules::place_of(ProcessAddress address) const {
  const Mapping* mapping = process_.mapping_at(address);
  const Owner* owner = owner_of(mapping);
  if (owner == nullptr) return {};
  const uint64_t offset = mapping->file_offset + (address - mapping->start);
  const LoadedModule* whole = module_in(*owner->file, nullptr);
  // Only what follows a program's own segments can be a bundle's entry.
  if (whole == nullptr || mapping->whole_module || offset < whole->end_of_segments()) {
    return {whole, offset};
  }
  if (const Bundle* bundle = bundle_in(*owner->file)) {
    for (const Bundle::Entry& entry : bundle->entries()) {
      if (entry.compressed_size != 0 || offset - entry.offset >= entry.size) continue;
      return {module_in(*owner->file, &entry), offset - entry.offset};
    }
  }
  return {whole, offset};
}

std::optional<Code> ProcessModules::code_at(ProcessAddress address) const {
  const std::optional<Code> code = unchecked_code_at(address);
  if (!code || !code->managed || runtime_ == nullptr ||
      !process_.memory->piece_at(code->base, 1).empty()) {
    return code;
  }
  // Asking the runtime checks the file. Structures that cannot be read say nothing against it.
  Diagnostics unheard;
  unheard.attempt({}, [&] { runtime_->code_at(address); });
  return place_of(address).module != nullptr ? code : std::nullopt;
}

std::optional<Code> ProcessModules::unchecked_code_at(ProcessAddress address) const {
  const auto [module, offset] = place_of(address);
  if (module == nullptr) return std::nullopt;
  const std::optional<Rva> inside = process_.mapping_at(address)->whole_module
                                        ? module->header_address() + offset
                                        : module->code_address(offset);
  return inside ? module->code_at(*inside, address - inside->value) : std::nullopt;
}

Bytes ProcessModules::piece_at(ProcessAddress address, uint64_t wanted) const {
  if (const Bytes held = process_.memory->piece_at(address, wanted); !held.empty()) return held;
  const auto [module, offset] = place_of(address);
  if (module == nullptr || !module->is_original()) return {};
  const Mapping& mapping = *process_.mapping_at(address);
  const Bytes bytes = mapping.whole_module
                          ? module->constant_bytes(module->header_address() + offset)
                          : module->constant_bytes_at_offset(offset);
  return bytes.clipped(0, mapping.size - (address - mapping.start));
}

const LoadedModule* ProcessModules::module_with_header(ProcessAddress header,
                                                       std::string_view path) const {
  if (const auto [module, offset] = place_of(header); module != nullptr && offset == 0)
    return module;
  const auto [slot, is_new] = found_in_memory_.try_emplace(header);
  if (is_new) slot->second = open_unmapped_assembly(process_, header, path, environment());
  return slot->second.get();
}

const ModuleFile* ProcessModules::file_at(ProcessAddress header,
                                          std::string_view recorded_path) const {
  const LoadedModule* module = module_with_header(header, recorded_path);
  return module != nullptr ? &module->file() : nullptr;
}

const Image* ProcessModules::image_at(ProcessAddress header) const {
  const LoadedModule* module = module_with_header(header, {});
  return module != nullptr ? module->image() : nullptr;
}

std::optional<ProcessAddress> ProcessModules::find_export(const Module& module,
                                                          std::string_view name) const {
  const auto [loaded, offset] = place_of(module.header);
  if (loaded == nullptr || offset != 0) return std::nullopt;
  const std::optional<Rva> address = loaded->find_export(name);
  if (!address) return std::nullopt;
  return module.header + (*address - loaded->header_address());
}

std::optional<Input> ProcessModules::find_loaded(std::string_view name) const {
  for (File& file : files_) {
    if (file_name(file.mapped.first().path) == name) {
      const Input* original = file.mapped.original();
      const auto opened = file.modules.find(0);
      const bool is_refused =
          opened != file.modules.end() && refused_.contains(opened->second.get());
      if (original != nullptr && !is_refused) return *original;
    }
    const Bundle* bundle = file.bundle.ready() ? bundle_in(file) : nullptr;
    if (bundle == nullptr) continue;
    for (const Bundle::Entry& entry : bundle->entries()) {
      if (file_name(entry.path) == name) return bundle->read(entry);
    }
  }
  return std::nullopt;
}

}  // namespace aotscope
