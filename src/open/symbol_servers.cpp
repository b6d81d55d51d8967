#include "open/symbol_servers.h"

#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringRef.h>

#include "base/output.h"
#include "base/url.h"
#include "open/store_layout.h"

namespace aotscope {
namespace {

namespace fs = std::filesystem;
using Outcome = HttpReply::Outcome;

// Empty if the user has no home.
std::string cache_folder(const SearchOptions& options) {
  if (!options.cache_folder.empty()) return options.cache_folder;
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", "/.cache"}}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && root[0] == '/') return format("{}{}/aotscope/symbols", root, below);
  }
  return {};
}

// For messages, which end up in logs.
std::string without_password(std::string url) {
  const size_t start = url.find("//") + 2;
  const size_t at = url.rfind('@', url.find('/', start));
  return at == std::string::npos ? url : url.erase(start, at + 1 - start);
}

std::optional<Input> cached(const std::string& path, const FileRequest& request) {
  try {
    Input file = Input::map(path);
    return why_rejected(request.mismatch, file) ? std::nullopt : std::optional(std::move(file));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> why_rejected(const Mismatch& mismatch, const Input& candidate) {
  try {
    return mismatch ? mismatch(candidate) : std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

SymbolServers::SymbolServers(const SearchOptions& options, Diagnostics& diagnostics)
    : options_(options), diagnostics_(diagnostics) {
  for (const llvm::StringRef url : options.symbol_servers) {
    if (!url.starts_with_insensitive("http://") && !url.starts_with_insensitive("https://")) {
      throw_unusable(
          "--symbol-server {}: must start with http:// or https://; a folder goes with --symbols",
          url.str());
    }
  }
}

std::optional<Input> SymbolServers::fetch(const FileRequest& request,
                                          std::vector<std::string>& misses) {
  const std::optional<std::string> key = symbol_server_key(request);
  if (!key || options_.symbol_servers.empty()) return std::nullopt;
  const std::string folder = cache_folder(options_);
  const std::string path = folder.empty() ? "" : format("{}/{}", folder, *key);
  if (std::optional<Input> file = cached(path, request)) return file;

  for (const std::string& server : options_.symbol_servers) {
    HttpReply reply = download(server, *key, request);
    // A URL does not tell which protocol its server speaks.
    if (const std::optional<std::string> other = debuginfod_key(request);
        other && reply.outcome != Outcome::found) {
      HttpReply second = download(server, *other, request);
      if (second.outcome != Outcome::not_found) reply = std::move(second);
    }
    const std::string name = without_password(server);
    if (reply.outcome == Outcome::not_found) {
      misses.push_back(format("{} does not have it", name));
    } else if (reply.outcome != Outcome::found) {
      misses.push_back(format("{}: {}", name, reply.problem));
    } else {
      Input file = Input::adopt(std::string(file_name(*key)), std::move(reply.body));
      const std::optional<std::string> why = why_rejected(request.mismatch, file);
      if (!why) return path.empty() ? file : keep(std::move(file), path);
      misses.push_back(format("the file from {} was not used: {}", name, *why));
    }
  }
  return std::nullopt;
}

HttpReply SymbolServers::download(const std::string& server, const std::string& key,
                                  const FileRequest& request) {
  if (const std::lock_guard lock(mutex_); unreachable_.contains(server)) {
    return {Outcome::unreachable, unreachable_[server]};
  }
  DownloadProgress progress{file_name(request.names.front())};
  uint64_t next_report = 0;
  const auto report = [&](uint64_t received, uint64_t total) {
    constexpr uint64_t step = 256 << 10;
    progress.received = received;
    progress.total = total;
    if (!options_.on_progress || received < next_report) return;
    next_report = received + step;
    options_.on_progress(progress);
  };
  HttpReply reply = http_get(
      {.url = format("{}/{}", llvm::StringRef(server).rtrim('/').str(), url_encoded(key)),
       .header = request.key.checksum.empty() ? "" : "SymbolChecksum: " + request.key.checksum,
       .size_limit = options_.download_limit,
       .timeout_seconds = options_.timeout_seconds,
       .on_progress = report});
  progress.finished = true;
  if (next_report > 0) options_.on_progress(progress);
  if (reply.outcome == Outcome::unreachable) {
    const std::lock_guard lock(mutex_);
    unreachable_[server] = reply.problem;
  }
  return reply;
}

// The file takes its name by a rename, so another run sees all of it or none.
Input SymbolServers::keep(Input download, const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
  try {
    FileOutput file(path);
    file.write(download.bytes.chars());
    file.commit();
    return Input::map(path);
  } catch (const OutputFailed&) {
    diagnostics_.warn(cache_folder(options_), "cannot be written, so downloads are not kept");
    return download;
  }
}

}  // namespace aotscope
