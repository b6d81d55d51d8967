#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace aotscope {

struct HttpRequest {
  std::string url;
  std::string header;  // one more, or empty
  uint64_t size_limit = 0;
  unsigned timeout_seconds = 0;  // to connect, or without data
  // `total` is 0 if the server does not say.
  std::function<void(uint64_t received, uint64_t total)> on_progress;
};

struct HttpReply {
  enum class Outcome {
    found,
    not_found,
    failed,       // this file only
    unreachable,  // asking for another would be no use
  };

  Outcome outcome = Outcome::failed;
  std::string problem;
  std::vector<uint8_t> body;
};

// Speaks http and https only, also after a redirect. libcurl is loaded on the first call, because
// linking it would add milliseconds to every run.
HttpReply http_get(const HttpRequest& request);

}  // namespace aotscope
