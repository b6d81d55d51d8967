#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace aotscope::test {

std::string program_path();
// A file under tests/fixtures/.
std::string fixture(std::string_view name);
// A file of the project, from its root.
std::string source_path(std::string_view name);

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);

// A new folder that is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  // Writes a file, with its folders, and returns its path.
  std::string add(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace aotscope::test
