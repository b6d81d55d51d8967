#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "support/json.h"
#include "support/paths.h"

namespace aotscope::test {

// Headless Chromium, driven through its DevTools pipe. Needs REQUIRE_PROGRAM("chromium").
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  // In a new tab.
  void open(const std::string& url);
  // The value of a JavaScript expression as a string, once it has one.
  std::string evaluate(const std::string& expression);
  // Waits until the text of some element in sight that matches `selector` holds `part`.
  testing::AssertionResult shows(std::string_view selector, std::string_view part);
  // With the mouse, on such an element.
  void click(std::string_view selector, std::string_view part);
  // "Enter", "j" and so on.
  void press(std::string_view key);
  void type(std::string_view text);

  // Uncaught exceptions, breaches of a page's policy, and requests for anything but a page itself.
  const std::vector<std::string>& faults() const { return faults_; }

 private:
  Json call(std::string_view method, std::string_view parameters = "");
  Json receive();

  ScratchFolder profile_;
  int pid_ = 0;
  FILE* pipe_ = nullptr;
  int calls_ = 0;
  std::string session_;
  bool loaded_ = false;
  std::vector<std::string> faults_;
};

}  // namespace aotscope::test
