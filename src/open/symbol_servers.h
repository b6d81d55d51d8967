#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "image/resolver.h"
#include "open/http.h"
#include "open/search_options.h"

namespace aotscope {

// Downloads from the servers that the user named, through a cache. Safe to call from many threads,
// and from many processes that share the cache.
class SymbolServers {
 public:
  // Throws if a URL is neither http nor https. `options` must outlive this.
  SymbolServers(const SearchOptions& options, Diagnostics& diagnostics);

  // Only a file that passes the request's check is returned or kept. For each server that gave
  // none, adds to `misses` what happened.
  std::optional<Input> fetch(const FileRequest& request, std::vector<std::string>& misses);

 private:
  HttpReply download(const std::string& server, const std::string& key, const FileRequest& request);
  Input keep(Input download, const std::string& path);

  const SearchOptions& options_;
  Diagnostics& diagnostics_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> unreachable_;  // each server's problem
};

// Why a candidate is not the file asked for, or nothing if it is. Damage is such a reason.
std::optional<std::string> why_rejected(const Mismatch& mismatch, const Input& candidate);

}  // namespace aotscope
