#pragma once

#include <string>
#include <string_view>

namespace aotscope::test {

// tests/samples/nativeaot, as `dotnet publish` builds it. The program holds the runtime's code, so
// it is not committed: the first test that needs it builds it into the build folder.
struct NativeAotSample {
  std::string program;       // with its debug file beside it
  std::string stripped;      // a copy that is alone in its folder
  std::string compiler_map;  // XML
};

// Needs REQUIRE_PROGRAM("dotnet"). Throws if the build fails.
const NativeAotSample& nativeaot_sample();

// The line of the sample that ends in the comment "at:MARK".
int nativeaot_sample_line(std::string_view mark);

}  // namespace aotscope::test
