#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/input.h"
#include "image/code_source.h"
#include "process/memory.h"

namespace aotscope {

// A file that a process has mapped: a program, a library or an assembly.
struct Module {
  std::string path;       // as the process knew it
  ProcessAddress header;  // where its first byte lies
};

// The bytes of a module, from the file of the same build or else from the dump.
struct ModuleFile {
  Input input;           // for a module in a single-file bundle, that entry alone
  bool loaded = false;   // laid out by address, as the loader did, and not as in the file
  bool partial = false;  // rebuilt from the dump, with zeros for the pages that it lacks
};

// The modules of a process, each found and opened on first use. As a CodeSource it knows the code
// in their files, native or precompiled. For one thread at a time.
class Modules : public CodeSource {
 public:
  // By address. Listing them opens none.
  virtual std::span<const Module> list() const = 0;
  // The one whose file is mapped at an address, or null.
  virtual const Module* module_at(ProcessAddress address) const = 0;
  // The dump's memory, with the read-only parts of modules filled in from their files.
  virtual const Memory& memory() const = 0;

  // The module whose header lies at an address. One that no mapping names is looked for under
  // `recorded_path`. Null if it is missing, which the user is told once.
  virtual const ModuleFile* file_at(ProcessAddress header,
                                    std::string_view recorded_path = {}) const = 0;
  // The same module as an Image, or null.
  virtual const Image* image_at(ProcessAddress header) const = 0;
  // Where a symbol that a module exports lies in the process.
  virtual std::optional<ProcessAddress> find_export(const Module& module,
                                                    std::string_view name) const = 0;
};

}  // namespace aotscope
