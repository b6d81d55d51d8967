#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "clr/assembly.h"
#include "clr/speller.h"
#include "coreclr/instance.h"
#include "debuginfo/il_symbols.h"

namespace aotscope::coreclr {

// The loaded modules that names and frames have led to, numbered as they are met. The runtime's
// Module says where an assembly's image lies, and the process's Modules find the file of that
// build. One that Reflection.Emit made has no image, but the runtime keeps its metadata.
class Assemblies final : public clr::ModuleSet {
 public:
  // Stands for no module, and has an empty file name.
  static constexpr uint32_t none = 0;

  // Takes the address of an image whose file is of another build. May be empty.
  using RefuseFile = std::function<void(ProcessAddress)>;

  Assemblies(const Instance& clr, RefuseFile refuse_file)
      : clr_(clr), refuse_file_(std::move(refuse_file)), entries_(1) {}

  // Takes the address of the runtime's Module.
  uint32_t index_of(ProcessAddress module) const;

  const clr::Metadata* metadata(uint32_t module) const override;
  std::string_view assembly_name(uint32_t module) const override;
  std::string_view file_name(uint32_t module) const;
  // Null if the file is missing.
  const IlSymbols* symbols(uint32_t module) const;

 private:
  struct Entry {
    ProcessAddress module;
    bool opened = false;
    std::string file_name;
    std::unique_ptr<clr::Assembly> assembly;  // only if its metadata can be read
    std::unique_ptr<IlSymbols> symbols;
    std::unique_ptr<clr::Metadata> emitted;
  };

  const Entry& opened(uint32_t module) const;
  void open(Entry& entry) const;

  const Instance& clr_;
  RefuseFile refuse_file_;
  mutable std::deque<Entry> entries_;
  mutable std::unordered_map<uint64_t, uint32_t> indices_;
};

}  // namespace aotscope::coreclr
