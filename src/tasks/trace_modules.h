#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "image/resolver.h"
#include "tasks/symbol_module.h"

namespace aotscope {

// Finds the images that a log's frames belong to. Nothing is opened until a frame needs it.
class TraceModules {
 public:
  using Pointer = std::shared_ptr<const SymbolModule>;

  struct Sources {
    std::string log;                                   // its folder is searched too
    std::vector<std::shared_ptr<const Image>> images;  // these come first
    std::vector<std::string> files;                    // may be anything, PDBs too
    ImageOpener open;
    ImageOpener open_if_managed;  // null for other files
  };

  TraceModules(Sources sources, Environment environment);

  // By a name or a path as a log gives it. Warns if a name that is surely a module's is not found,
  // and never answers with a file whose build id differs.
  Pointer named(std::string_view module, std::string_view build_id, bool is_surely_module);
  // The given images, their members, and the managed images among the files.
  const std::vector<Pointer>& all();

 private:
  Pointer search(std::string_view module, const std::string& build_id, bool is_surely_module);
  Pointer among_given(std::string_view name, const std::string& build_id);
  Pointer module_of(std::shared_ptr<const Image> image) const;
  void add(std::shared_ptr<const Image> image);

  Sources sources_;
  Environment environment_;
  std::vector<Pointer> all_;
  std::vector<std::string> other_files_;  // those that hold no managed code
  std::map<std::pair<std::string, std::string>, Pointer> by_name_;  // misses too
};

}  // namespace aotscope
