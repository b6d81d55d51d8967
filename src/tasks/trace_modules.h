#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "image/resolver.h"
#include "tasks/logged_frame.h"
#include "tasks/symbol_module.h"

namespace aotscope {

// Finds the images that a log's frames belong to. Nothing is opened until a frame needs it.
class TraceModules {
 public:
  using Pointer = ModuleCache::Pointer;

  struct Sources {
    std::string log;                                   // its folder is searched too
    std::vector<std::shared_ptr<const Image>> images;  // these come first
    std::vector<std::string> files;                    // may be anything, PDBs too
    ImageOpener open;
    ImageOpener open_if_managed;  // null for other files
  };

  TraceModules(Sources sources, Environment environment);

  // The files that a frame's module may be: more than one if its path fits several equally well.
  // Warns if a name that is surely a module's is not found, and never answers with a file whose
  // build id differs.
  std::vector<Pointer> named_by(const LoggedFrame& frame);
  // The given images, their members, and the managed images among the files.
  const std::vector<Pointer>& all();

 private:
  struct Wanted {
    std::string module;
    std::string build_id;
    bool needs_il = false;  // or else machine code
    bool is_surely_module = false;

    auto operator<=>(const Wanted&) const = default;
  };

  std::vector<std::string> search(const Wanted& wanted);
  std::vector<std::string> among_given(const Wanted& wanted);
  void add(std::shared_ptr<const Image> image);

  Sources sources_;
  Environment environment_;
  ModuleCache cache_;
  std::vector<Pointer> all_;
  std::vector<std::string> other_files_;  // those that hold no managed code
  std::map<Wanted, std::vector<std::string>>
      paths_;  // what each search found, so that none is repeated
};

}  // namespace aotscope
