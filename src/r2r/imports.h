#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/name_cache.h"
#include "image/image.h"
#include "r2r/modules.h"

// ReadyToRun code reaches everything outside its own method through import cells, which the runtime
// fills. The cells come in sections, each with a parallel array of pointers to fixup signatures.
// Some are filled on first call. A method lists the others, which must be filled before it runs.

namespace aotscope::r2r {

struct ImportSection {
  Rva start;
  uint32_t count = 0;
  uint32_t first_number = 0;  // of its cells, among those of all sections
  uint8_t cell_size = 0;
  Bytes signatures;
};

struct ImportCell {
  uint32_t section = 0;
  uint32_t index = 0;
};

class Imports {
 public:
  Imports(const ImageFile& file, const Modules& modules);

  std::span<const ImportSection> sections() const { return sections_; }
  uint32_t cell_count() const;

  // These throw if there is no such cell.
  Rva address_of(ImportCell cell) const;
  Bytes signature_of(ImportCell cell) const;
  Target target_of(ImportCell cell) const;

  std::optional<ImportCell> cell_at(Rva address) const;

  // Visits the cells of a method's list.
  static void for_each_fixup(Bytes list, const std::function<void(ImportCell)>& visit);

 private:
  const ImportSection& section_of(ImportCell cell) const;

  const ImageFile& file_;
  const Modules& modules_;
  std::vector<ImportSection> sections_;
  NameCache names_;
};

}  // namespace aotscope::r2r
