#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace aotscope {

// The bytes of a file, of an entry in one, or of a caller's buffer. Copies share the bytes.
struct Input {
  std::string path;  // for messages, and for finding files beside this one
  Bytes bytes;
  std::shared_ptr<const void> owner;

  // Maps a regular file. Throws if there is none to read.
  static Input map(const std::string& path);
  static Input adopt(std::string path, std::vector<uint8_t> contents);
};

// The last part of a path from any operating system.
std::string_view file_name(std::string_view path);

}  // namespace aotscope
