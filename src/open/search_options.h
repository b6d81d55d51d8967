#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"

namespace aotscope {

struct DownloadProgress {
  std::string_view name;  // untrusted text
  uint64_t received = 0;
  uint64_t total = 0;  // 0 if unknown
  bool finished = false;
};

// Where the user said to look.
struct SearchOptions {
  std::vector<std::string> symbol_paths;    // files or folders
  std::vector<std::string> symbol_servers;  // URLs
  std::vector<std::string> source_maps;     // FROM=TO
  std::string sysroot;
  std::string cache_folder;  // for downloads; if empty, aotscope/symbols in the user's cache
  unsigned timeout_seconds = 30;
  uint64_t download_limit = Limits::download_size;
  std::function<void(const DownloadProgress&)> on_progress;  // may be called from any thread
};

}  // namespace aotscope
