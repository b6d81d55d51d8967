#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "support/json.h"

namespace aotscope::test {

struct Outcome {
  int status = 0;  // negative if a signal or the time limit ended it
  std::string out;
  std::string err;

  // Standard output as JSON Lines.
  std::vector<Json> records() const;
};

// Runs a program found on PATH, or by its path.
Outcome run(const std::vector<std::string>& command, std::string_view input = {});
// Runs the built aotscope.
Outcome aotscope(std::vector<std::string> arguments, std::string_view input = {});

bool is_installed(const std::string& program);

testing::AssertionResult contains(std::string_view text, std::string_view part);

}  // namespace aotscope::test

// Skips a test that needs a missing program. Where CI is set, that is a failure.
#define REQUIRE_PROGRAM(name)                                        \
  if (!::aotscope::test::is_installed(name)) {                       \
    ASSERT_EQ(std::getenv("CI"), nullptr) << (name) << " is needed"; \
    GTEST_SKIP() << (name) << " is not installed";                   \
  }
