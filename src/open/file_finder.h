#pragma once

#include <string>
#include <vector>

#include "image/resolver.h"

namespace aotscope {

// Where the user said to look.
struct SearchOptions {
  std::vector<std::string> symbol_paths;    // files or folders
  std::vector<std::string> symbol_servers;  // URLs
  std::vector<std::string> source_maps;     // FROM=TO
  std::string sysroot;
  bool show_progress = false;
};

class FileFinder final : public Resolver {
 public:
  FileFinder(SearchOptions options, Diagnostics& diagnostics)
      : options_(std::move(options)), diagnostics_(diagnostics) {}

  std::optional<Input> find(const FileRequest& request) override;

 private:
  SearchOptions options_;
  Diagnostics& diagnostics_;
};

}  // namespace aotscope
