#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "container/elf.h"
#include "image/resolver.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope {

// One file that a process has mapped, perhaps many times over. Nothing is read until it is asked.
class MappedFile {
 public:
  MappedFile(const Process& process, Resolver& resolver, const Mapping& first)
      : process_(process), resolver_(resolver), mappings_{&first} {}

  void add(const Mapping& mapping) { mappings_.push_back(&mapping); }
  const Mapping& first() const { return *mappings_.front(); }

  // The file of the same build, from disk or a server. Null if there is none.
  const Input* original() const;
  // Whether the dump has an id or enough pages to tell that file from one of another build.
  bool can_tell_build(Bytes original) const;
  // Whether the file had these bytes at an offset. Nothing if the dump lacks them.
  std::optional<bool> had_at(uint64_t file_offset, Bytes expected) const;
  // What the dump holds of it: laid out as the file is, or by address for a whole module.
  ModuleFile copy() const;
  // An ELF module as it lies in the dump, with its pointers relocated and its zeroed data filled.
  std::optional<ElfFile> loaded_elf() const;

 private:
  std::optional<Input> find_original() const;
  const Mapping* mapping_with_header() const;
  BuildKey recorded_key() const;
  std::optional<bool> resembles(Bytes candidate) const;
  std::optional<bool> has_fixed_bytes(Bytes candidate, std::span<const Bytes> fixed) const;

  const Process& process_;
  Resolver& resolver_;
  std::vector<const Mapping*> mappings_;  // by address
  Lazy<std::optional<Input>> original_;
};

// Whether a mapping may hold a module, rather than shared memory or a device.
bool is_module_path(std::string_view path);

}  // namespace aotscope
