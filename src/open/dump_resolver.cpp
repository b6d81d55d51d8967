#include "open/dump_resolver.h"

#include "open/symbol_servers.h"

namespace aotscope {

std::optional<Input> DumpResolver::find(const FileRequest& request) {
  using enum BuildKey::Kind;
  if (request.names.empty()) return outside_.find(request);
  const bool holds_symbols = request.key.kind == pdb || request.key.kind == elf_debug;
  if (loaded_files && request.key.kind != elf_debug &&
      (holds_symbols || request.recorded_path.empty())) {
    for (const std::string& name : request.names) {
      std::optional<Input> loaded = loaded_files(file_name(name));
      if (loaded && loaded->path != request.needed_by && !why_rejected(request.mismatch, *loaded)) {
        return loaded;
      }
    }
  }
  const bool has_no_home =
      request.needed_by.starts_with('[') || request.recorded_path == request.names.front();
  if (has_no_home && request.key.kind != none) {
    for (const std::string& neighbour : neighbours) {
      const FileRequest beside{
          .needed_by = neighbour, .names = request.names, .mismatch = request.mismatch};
      if (std::optional<Input> found = outside_.find(beside)) return found;
    }
  }
  FileRequest noting = request;
  noting.on_miss = [&](std::string details) {
    // A debug file's name may be just its id.
    const std::string name(file_name(holds_symbols ? request.needed_by : request.names.front()));
    const std::lock_guard lock(mutex_);
    missing_.try_emplace(
        {holds_symbols, name},
        MissingFile{name, request.recorded_path, request.key, holds_symbols, std::move(details)});
  };
  return outside_.find(noting);
}

std::vector<MissingFile> DumpResolver::missing() const {
  const std::lock_guard lock(mutex_);
  std::vector<MissingFile> files;
  for (const auto& [key, file] : missing_) files.push_back(file);
  return files;
}

void warn_of_missing_files(std::span<const MissingFile> files, const std::string& dump_path,
                           Diagnostics& diagnostics) {
  std::string without_symbols;
  bool lacks_module = false;
  for (const MissingFile& file : files) {
    if (file.holds_symbols && file.details.empty()) {
      without_symbols += (without_symbols.empty() ? "" : ", ") + file.name;
      continue;
    }
    std::string message = file.holds_symbols ? format("no symbols for {}", file.name)
                                             : format("missing {}", file.name);
    if (!file.holds_symbols && !file.recorded_path.empty()) {
      message += format(", from {}", file.recorded_path);
      if (!file.key.digits.empty()) message += format(", id {}", file.key.digits);
    }
    diagnostics.warn(dump_path, file.details.empty() ? message : message + ": " + file.details);
    lacks_module |= !file.holds_symbols;
  }
  if (lacks_module) {
    diagnostics.warn(dump_path,
                     "frames may lack names or be left out: supply the missing files with "
                     "--symbols FOLDER, --sysroot FOLDER or --symbol-server URL");
  }
  if (!without_symbols.empty()) {
    diagnostics.warn(dump_path,
                     format("no symbols for {}: supply them with --symbols or --symbol-server",
                            without_symbols));
  }
}

}  // namespace aotscope
