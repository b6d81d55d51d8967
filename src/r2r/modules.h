#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/lazy.h"
#include "clr/speller.h"
#include "debuginfo/il_symbols.h"
#include "r2r/image_file.h"

// A signature names a module by an index. 0 is the image's own assembly, or in a composite image
// the core library. That assembly's references follow. Then comes the manifest: metadata that the
// compiler makes for what no input assembly refers to. From version 6.3 it has an index itself. The
// last indices are the manifest's references, of which a composite image's components are the
// first.

namespace aotscope::r2r {

inline constexpr std::string_view core_library_name = "System.Private.CoreLib";

class Modules final : public clr::ModuleSet {
 public:
  explicit Modules(const ImageFile& file) : file_(file) {}

  // Another assembly's file is looked for on first use.
  const clr::Metadata* metadata(uint32_t module) const override;
  std::string_view assembly_name(uint32_t module) const override;
  std::string_view file_name(uint32_t module) const;
  // Null if the assembly is missing.
  const IlSymbols* symbols(uint32_t module) const;
  // Nothing if the image does not record it.
  std::optional<Guid> recorded_mvid(uint32_t module) const;

  // Looks for an assembly's file, which may have no index. Warns, and gives null, if there is none.
  std::shared_ptr<const clr::Assembly> find_assembly(std::string_view name,
                                                     std::optional<Guid> mvid) const;

  uint32_t count() const { return static_cast<uint32_t>(table().slots.size()); }
  // Where a signature's tokens belong until it says otherwise.
  uint32_t default_module() const { return file_.is_composite() ? table().core_library : 0; }
  uint32_t of_component(size_t component) const;
  bool is_manifest(uint32_t module) const {
    return module != 0 && module == table().manifest_index;
  }

 private:
  struct Loaded {
    std::shared_ptr<const clr::Assembly> assembly;
    std::unique_ptr<clr::Metadata> embedded;
    const clr::Metadata* metadata = nullptr;
    std::unique_ptr<IlSymbols> symbols;
  };
  struct Slot {
    Lazy<Loaded> loaded;
    Lazy<std::string> file_name;
  };
  struct Table {
    std::unique_ptr<clr::Metadata> manifest;
    uint32_t own_references = 0;
    uint32_t manifest_index = 0;  // 0 if the manifest has none
    uint32_t first_manifest_reference = 0;
    uint32_t core_library = 0;
    std::vector<Slot> slots;
  };

  const Table& table() const;
  const Slot& slot(uint32_t module) const;
  const Loaded& loaded(uint32_t module) const;
  Loaded load(uint32_t module) const;

  const ImageFile& file_;
  Lazy<Table> table_;
};

}  // namespace aotscope::r2r
