#include "open/http.h"

#include <memory>
#include <new>

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/format.h"

namespace aotscope {
namespace {

using Outcome = HttpReply::Outcome;

template <typename Function>
Function* symbol_in(void* library, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(library, name));
}

struct Curl {
  void* library;
  decltype(&curl_global_init) global_init =
      symbol_in<decltype(curl_global_init)>(library, "curl_global_init");
  decltype(&curl_easy_init) init = symbol_in<decltype(curl_easy_init)>(library, "curl_easy_init");
  decltype(&curl_easy_setopt) set =
      symbol_in<decltype(curl_easy_setopt)>(library, "curl_easy_setopt");
  decltype(&curl_easy_perform) perform =
      symbol_in<decltype(curl_easy_perform)>(library, "curl_easy_perform");
  decltype(&curl_easy_getinfo) get =
      symbol_in<decltype(curl_easy_getinfo)>(library, "curl_easy_getinfo");
  decltype(&curl_easy_cleanup) cleanup =
      symbol_in<decltype(curl_easy_cleanup)>(library, "curl_easy_cleanup");
  decltype(&curl_easy_strerror) describe =
      symbol_in<decltype(curl_easy_strerror)>(library, "curl_easy_strerror");
};

// Null if it is not installed.
const Curl* load_curl() {
  static const Curl* const loaded = []() -> const Curl* {
    void* library = ::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return nullptr;
    static const Curl curl{library};
    return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? &curl : nullptr;
  }();
  return loaded;
}

struct Transfer {
  const HttpRequest& request;
  std::vector<uint8_t> body;
};

// Taking fewer bytes than were offered ends the transfer.
size_t receive(char* data, size_t, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  if (size > transfer.request.size_limit - transfer.body.size()) return 0;
  try {
    transfer.body.insert(transfer.body.end(), data, data + size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

int report_progress(void* context, curl_off_t total, curl_off_t received, curl_off_t, curl_off_t) {
  const auto& transfer = *static_cast<const Transfer*>(context);
  if (transfer.request.on_progress && !transfer.body.empty()) {
    transfer.request.on_progress(static_cast<uint64_t>(received), static_cast<uint64_t>(total));
  }
  return 0;
}

HttpReply explain(const Curl& curl, CURLcode result, long status, const HttpRequest& request) {
  switch (result) {
    case CURLE_OK:
    case CURLE_HTTP_RETURNED_ERROR:
      if (status == 404 || status == 410) return {Outcome::not_found};
      return {Outcome::failed, format("the server answered with status {}", status)};
    case CURLE_WRITE_ERROR:
    case CURLE_FILESIZE_EXCEEDED:
      return {Outcome::failed, format("the file has more than {} bytes", request.size_limit)};
    case CURLE_PARTIAL_FILE:
      return {Outcome::failed, "the reply was cut short"};
    case CURLE_UNSUPPORTED_PROTOCOL:
      return {Outcome::failed, "the reply leads away from http and https"};
    case CURLE_OPERATION_TIMEDOUT:
      return {Outcome::unreachable, format("no answer for {} s", request.timeout_seconds)};
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_URL_MALFORMAT:
      return {Outcome::unreachable, curl.describe(result)};
    default:
      return {Outcome::failed, curl.describe(result)};
  }
}

}  // namespace

HttpReply http_get(const HttpRequest& request) {
  constexpr long most_redirects = 10;
  const Curl* curl = load_curl();
  if (curl == nullptr) return {Outcome::unreachable, "libcurl.so.4 is not installed"};
  const std::unique_ptr<CURL, decltype(curl->cleanup)> handle(curl->init(), curl->cleanup);
  if (!handle) throw std::bad_alloc();

  Transfer transfer{request};
  std::string header = request.header;
  curl_slist headers{header.data(), nullptr};
  const auto set = [&](CURLoption option, auto value) {
    return curl->set(handle.get(), option, value) == CURLE_OK;
  };
  if (!set(CURLOPT_PROTOCOLS_STR, "http,https") ||
      !set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https")) {
    return {Outcome::unreachable, "libcurl 7.85 or later is needed"};
  }
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "aotscope");
  if (!header.empty()) set(CURLOPT_HTTPHEADER, &headers);
  set(CURLOPT_ACCEPT_ENCODING, "");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, most_redirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.timeout_seconds));
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.timeout_seconds));
  set(CURLOPT_LOW_SPEED_LIMIT, 1024L);
  set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(request.size_limit));
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_XFERINFOFUNCTION, report_progress);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);

  const CURLcode result = curl->perform(handle.get());
  long status = 0;
  curl->get(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (result == CURLE_OK && status == 200) return {Outcome::found, {}, std::move(transfer.body)};
  return explain(*curl, result, status, request);
}

}  // namespace aotscope
