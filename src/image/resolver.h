#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "base/input.h"

namespace aotscope {

// A file that another one refers to: a PDB, a debug file, a referenced assembly, a dump's module.
struct FileRequest {
  std::string needed_by;           // the asking file's path; its folder is searched first
  std::string purpose;             // completes "without it, ...", for the warning
  std::vector<std::string> names;  // file names to try in each folder
  std::string recorded_path;       // where the file was when the asking file was made
  // Says why a candidate is not the file asked for, or nothing if it is. May throw Error.
  std::function<std::optional<std::string>(const Input&)> mismatch;
};

// Finds files for the layers that do no searching of their own. Safe to call from many threads.
class Resolver {
 public:
  virtual ~Resolver() = default;

  // Warns, once, if there is no such file.
  virtual std::optional<Input> find(const FileRequest& request) = 0;
};

// What every open image is given. Both outlive it.
struct Environment {
  Resolver& resolver;
  Diagnostics& diagnostics;
};

}  // namespace aotscope
