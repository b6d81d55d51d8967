#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "base/lazy.h"
#include "container/elf.h"
#include "container/pe.h"
#include "image/image.h"
#include "image/resolver.h"
#include "open/mapped_file.h"
#include "process/modules.h"

namespace aotscope {

// One ELF or PE file of a process, and its code.
class LoadedModule {
 public:
  // Null unless the bytes start with the headers of a module.
  static std::unique_ptr<LoadedModule> open(ModuleFile file, bool is_original,
                                            Environment environment);
  // The original if there is one, and otherwise what the dump holds.
  static std::unique_ptr<LoadedModule> open(const MappedFile& file, Environment environment);

  LoadedModule(ModuleFile file, bool is_original, Environment environment);

  const ModuleFile& file() const { return file_; }
  bool is_original() const { return is_original_; }
  // The address of the file's first byte.
  Rva header_address() const;
  // The offset in the file at which its last segment ends.
  uint64_t end_of_segments() const;
  // Null if it cannot be opened, or if absent pages would make its answers wrong.
  const Image* image() const;
  std::optional<Rva> find_export(std::string_view name) const;

  // The address of a byte of the file, if an executable segment holds it.
  std::optional<Rva> code_address(uint64_t file_offset) const;
  // The bytes from an address or an offset on, if the loader and the program leave them alone.
  Bytes constant_bytes(Rva address) const;
  Bytes constant_bytes_at_offset(uint64_t file_offset) const;

  std::optional<Code> code_at(Rva address, ProcessAddress base) const;

 private:
  using ImagePtr = std::shared_ptr<const Image>;

  const AddressSpace& memory() const;
  const Image* managed_image() const;
  const Image* native_image() const;
  template <typename Open>
  const Image* open_once(const Lazy<ImagePtr>& slot, Open open) const;

  ModuleFile file_;
  bool is_original_;
  std::variant<ElfFile, PeFile> container_;
  std::optional<ElfFile> loaded_elf_;  // only without the original
                                       // The zeros in a copy are no damage to tell of.
  mutable Diagnostics unheard_;
  Environment environment_;
  Lazy<ImagePtr> managed_;
  Lazy<ImagePtr> native_;
};

}  // namespace aotscope
