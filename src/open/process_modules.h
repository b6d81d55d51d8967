#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "container/bundle.h"
#include "open/dump_resolver.h"
#include "open/loaded_module.h"
#include "open/mapped_file.h"
#include "process/modules.h"

namespace aotscope {

// Finds the file behind each mapping of a process, and opens the modules in it.
class ProcessModules final : public Modules, private Memory {
 public:
  // `process` must outlive this.
  ProcessModules(const Process& process, Environment environment);

  std::span<const Module> list() const override { return list_; }
  const Module* module_at(ProcessAddress address) const override;
  const Memory& memory() const override { return *this; }
  const ModuleFile* file_at(ProcessAddress header, std::string_view recorded_path) const override;
  const Image* image_at(ProcessAddress header) const override;
  std::optional<ProcessAddress> find_export(const Module& module,
                                            std::string_view name) const override;
  std::optional<Code> code_at(ProcessAddress address) const override;

  // For whatever else needs files on behalf of this process.
  Environment environment() const { return {resolver_, diagnostics_}; }
  std::vector<MissingFile> missing_files() const { return resolver_.missing(); }

  // From now on the file of the module at `header` counts as missing.
  void refuse_file(ProcessAddress header);
  // Is asked about precompiled code whose file no id has proved, and may then refuse that file.
  void check_files_with(const CodeSource* runtime) { runtime_ = runtime; }

 private:
  struct File {
    File(const Process& process, Resolver& resolver, const Mapping& first)
        : mapped(process, resolver, first) {}

    MappedFile mapped;
    Lazy<std::optional<Bundle>> bundle;
    // By the offset at which each starts: there are several only in a bundle.
    std::map<uint64_t, std::unique_ptr<LoadedModule>> modules;
  };

  // What is known of one mapping.
  struct Owner {
    File* file = nullptr;
    size_t module = 0;  // into list_
  };

  // A byte of a module, by its offset in the module's own file.
  struct Place {
    const LoadedModule* module = nullptr;
    uint64_t offset = 0;
  };

  Bytes piece_at(ProcessAddress address, uint64_t wanted) const override;
  const Owner* owner_of(const Mapping* mapping) const;
  Place place_of(ProcessAddress address) const;
  std::optional<Code> unchecked_code_at(ProcessAddress address) const;
  const LoadedModule* module_in(File& file, const Bundle::Entry* entry) const;
  std::unique_ptr<LoadedModule> open_file(const File& file) const;
  std::unique_ptr<LoadedModule> open_entry(const File& file, const Bundle::Entry& entry) const;
  void warn_unchecked(const Input& file) const;
  const LoadedModule* module_with_header(ProcessAddress header, std::string_view path) const;
  const Bundle* bundle_in(const File& file) const;
  std::optional<Input> find_loaded(std::string_view name) const;

  const Process& process_;
  Diagnostics& diagnostics_;
  mutable DumpResolver resolver_;
  mutable std::deque<File> files_;
  std::vector<Owner> owners_;  // for each mapping
  std::vector<Module> list_;
  mutable std::map<ProcessAddress, std::unique_ptr<LoadedModule>> found_in_memory_;
  std::set<const LoadedModule*> refused_;
  const CodeSource* runtime_ = nullptr;
};

}  // namespace aotscope
