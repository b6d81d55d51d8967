#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "image/resolver.h"

namespace aotscope {

struct MissingFile {
  std::string name;
  std::string recorded_path;
  BuildKey key;
  bool holds_symbols = false;  // it is a PDB or a debug file, and not a module
  std::string details;         // why a candidate was refused, or what a server said
};

// Finds files for the modules of one process. A process may lack dozens, so they are listed for
// the caller to name in one place. Only an ELF debug file may be asked for from several threads.
class DumpResolver final : public Resolver {
 public:
  // A file that the process itself has under that name.
  using LoadedFiles = std::function<std::optional<Input>(std::string_view name)>;

  explicit DumpResolver(Resolver& outside) : outside_(outside) {}

  std::optional<Input> find(const FileRequest& request) override;
  std::optional<Input> find_source(const SourceRequest& request) override {
    return outside_.find_source(request);
  }

  // These come first, for a request that names neither a path nor a module's build.
  LoadedFiles loaded_files;
  // A file in each folder that the process loaded its program or assemblies from. The file and the
  // PDB of an assembly that was loaded from bytes may lie there too.
  std::vector<std::string> neighbours;

  // Modules first, and by name.
  std::vector<MissingFile> missing() const;

 private:
  Resolver& outside_;
  mutable std::mutex mutex_;
  std::map<std::pair<bool, std::string>, MissingFile> missing_;
};

// Warns of each missing module and of all missing symbols, and says how to supply them.
void warn_of_missing_files(std::span<const MissingFile> files, const std::string& dump_path,
                           Diagnostics& diagnostics);

}  // namespace aotscope
