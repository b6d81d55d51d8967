#include "support/paths.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace aotscope::test {

namespace fs = std::filesystem;

std::string program_path() { return AOTSCOPE_PROGRAM; }

std::string source_path(std::string_view name) {
  return fs::absolute(fs::path(AOTSCOPE_SOURCE_DIR) / name);
}

std::string fixture(std::string_view name) {
  return source_path("tests/fixtures/") + std::string(name);
}

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

void write_file(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) throw std::runtime_error("cannot write " + path);
}

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "aotscope-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::add(std::string_view name, std::string_view contents) const {
  const fs::path file = fs::path(path_) / name;
  fs::create_directories(file.parent_path());
  write_file(file, contents);
  return file;
}

}  // namespace aotscope::test
