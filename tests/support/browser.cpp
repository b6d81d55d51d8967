#include "support/browser.h"

#include <stdexcept>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/format.h"

namespace aotscope::test {
namespace {

std::string quote(std::string_view text) {
  Text out;
  return (out << JsonString{text}).str();
}

// A promise of the element, or of undefined if none appears.
std::string awaited_element(std::string_view selector, std::string_view part) {
  return format(R"((async () => {{
    for (let tries = 0; tries < 1000; tries++) {{
      const found = [...document.querySelectorAll({})].find(
          (element) => element.checkVisibility() && element.textContent.includes({}));
      if (found) return found;
      await new Promise((resume) => setTimeout(resume, 20));
    }}
  }})())",
                quote(selector), quote(part));
}

}  // namespace

Browser::Browser() {
  std::vector<std::string> command = {"chromium",
                                      "--headless",
                                      "--remote-debugging-pipe",
                                      "--user-data-dir=" + profile_.path(),
                                      "--window-size=1280,900",
                                      "--no-first-run",
                                      "--disable-gpu",
                                      "--disable-quic",
                                      "--disable-sync",
                                      "--disable-background-networking",
                                      "--disable-component-update",
                                      "--host-resolver-rules=MAP * ~NOTFOUND"};
  if (::geteuid() == 0) command.emplace_back("--no-sandbox");  // or it refuses to start
  command.emplace_back("about:blank");
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();

  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw std::runtime_error("cannot make a pipe for chromium");
  }
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (const int pipe : {3, 4}) ::posix_spawn_file_actions_adddup2(&files, ends[1], pipe);
  for (const int log : {1, 2}) {
    ::posix_spawn_file_actions_addopen(&files, log, "/dev/null", O_WRONLY, 0);
  }
  const int error = ::posix_spawnp(&pid_, arguments[0], &files, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  ::close(ends[1]);
  if (error != 0) throw std::runtime_error("cannot start chromium");
  pipe_ = ::fdopen(ends[0], "r");
}

Browser::~Browser() {
  std::fclose(pipe_);  // which ends it
  ::waitpid(pid_, nullptr, 0);
}

Json Browser::receive() {
  std::string text;
  for (int next = 0; (next = std::fgetc(pipe_)) != 0; text += static_cast<char>(next)) {
    if (next == EOF) throw std::runtime_error("chromium has ended");
  }
  Json message = Json::parse(text);
  const std::string event = message.has("method") ? message["method"].text() : "";
  if (event == "Page.loadEventFired") loaded_ = true;
  if (event == "Runtime.exceptionThrown" || event == "Log.entryAdded" ||
      (event == "Network.requestWillBeSent" && message["params"]["type"].text() != "Document")) {
    faults_.push_back(text);
  }
  return message;
}

Json Browser::call(std::string_view method, std::string_view parameters) {
  const std::string request =
      format(R"({{"id":{},"method":"{}","params":{{{}}}{}}})", ++calls_, method, parameters,
             session_.empty() ? "" : R"(,"sessionId":)" + quote(session_));
  ::send(::fileno(pipe_), request.c_str(), request.size() + 1, MSG_NOSIGNAL);
  for (;;) {
    const Json message = receive();
    if (!message.has("id")) continue;
    if (message.has("error")) throw std::runtime_error(request + " gave " + message.dump());
    return message["result"];
  }
}

void Browser::open(const std::string& url) {
  session_.clear();
  const Json tab = call("Target.createTarget", R"("url":"about:blank")")["targetId"];
  session_ =
      call("Target.attachToTarget", R"("flatten":true,"targetId":)" + tab.dump())["sessionId"]
          .text();
  for (const char* domain : {"Page", "Runtime", "Log", "Network"})
    call(format("{}.enable", domain));
  loaded_ = false;
  call("Page.navigate", R"("url":)" + quote(url));
  while (!loaded_) receive();
}

std::string Browser::evaluate(const std::string& expression) {
  const Json reply =
      call("Runtime.evaluate", R"("awaitPromise":true,"expression":)" +
                                   quote(format("Promise.resolve({}).then(String)", expression)));
  if (reply.has("exceptionDetails")) throw std::runtime_error(expression + " gave " + reply.dump());
  return reply["result"]["value"].text();
}

testing::AssertionResult Browser::shows(std::string_view selector, std::string_view part) {
  if (evaluate(awaited_element(selector, part)) != "undefined") return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no " << selector << " holds \"" << part << "\" in:\n"
                                     << evaluate("document.body.innerText");
}

void Browser::click(std::string_view selector, std::string_view part) {
  const std::string point = evaluate(awaited_element(selector, part) + R"(.then((element) => {
    element.scrollIntoView({block: "nearest"});
    const {x, y} = element.getBoundingClientRect();
    return `"x":${x + 6},"y":${y + 6}`;
  }))");
  for (const char* type : {"mousePressed", "mouseReleased"}) {
    call("Input.dispatchMouseEvent",
         format(R"("type":"{}","button":"left","clickCount":1,{})", type, point));
  }
}

void Browser::press(std::string_view key) {
  call("Input.dispatchKeyEvent", R"("type":"keyDown","key":)" + quote(key));
}

void Browser::type(std::string_view text) { call("Input.insertText", R"("text":)" + quote(text)); }

}  // namespace aotscope::test
