#pragma once

#include <optional>

#include "image/resolver.h"
#include "open/search_options.h"
#include "open/symbol_servers.h"

namespace aotscope {

// Looks beside the file that asks, where the user said, at the recorded path, in the system's debug
// folder and on the user's servers, in that order, and takes the first file that passes the check.
class FileFinder final : public Resolver {
 public:
  // Throws if an option is malformed.
  FileFinder(SearchOptions options, Diagnostics& diagnostics);

  std::optional<Input> find(const FileRequest& request) override;
  std::optional<Input> find_source(const SourceRequest& request) override;

 private:
  SearchOptions options_;
  Diagnostics& diagnostics_;
  SymbolServers servers_;
};

}  // namespace aotscope
