#include "support/nativeaot_sample.h"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include <llvm/Support/FileSystem.h>

#include "base/format.h"
#include "support/paths.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

namespace fs = std::filesystem;

std::string source(std::string_view name) {
  return read_file(source_path(format("tests/samples/nativeaot/{}", name)));
}

void publish(const std::string& folder) {
  write_file(folder + "/Harbor.cs", source("Harbor.cs"));
  write_file(folder + "/Harbor.csproj", source("Harbor.csproj"));
  const Outcome build =
      run({"dotnet", "publish", folder, "--use-current-runtime", "--disable-build-servers", "-o",
           folder + "/published", "-p:NativeIntermediateOutputPath=" + folder + "/native/"});
  if (build.status != 0)
    throw std::runtime_error("dotnet publish failed: " + build.out + build.err);
  fs::create_directories(folder + "/stripped");
  fs::rename(folder + "/native/Harbor.map.xml", folder + "/Harbor.map.xml");
  fs::copy_file(folder + "/published/Harbor", folder + "/stripped/Harbor",
                fs::copy_options::overwrite_existing);
  write_file(folder + "/complete", "");
}

NativeAotSample find_or_publish() {
  const size_t version = std::hash<std::string>()(source("Harbor.cs") + source("Harbor.csproj"));
  const std::string folder =
      format("{}/nativeaot-sample/{:x}", fs::path(program_path()).parent_path().string(), version);
  fs::create_directories(folder);

  // Each test is a process of its own, and several run at once.
  int lock = -1;
  if (llvm::sys::fs::openFileForWrite(folder + "/lock", lock) || llvm::sys::fs::lockFile(lock)) {
    throw std::runtime_error("cannot lock " + folder);
  }
  if (!fs::exists(folder + "/complete")) publish(folder);
  llvm::sys::fs::unlockFile(lock);
  return {folder + "/published/Harbor", folder + "/stripped/Harbor", folder + "/Harbor.map.xml"};
}

}  // namespace

const NativeAotSample& nativeaot_sample() {
  static const NativeAotSample sample = find_or_publish();
  return sample;
}

int nativeaot_sample_line(std::string_view mark) {
  const std::string text = source("Harbor.cs");
  const std::string before = text.substr(0, text.find(format("// at:{}\n", mark)));
  if (before.size() == text.size()) throw std::runtime_error(format("no mark {}", mark));
  return 1 + static_cast<int>(std::ranges::count(before, '\n'));
}

}  // namespace aotscope::test
