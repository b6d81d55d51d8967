#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "container/pe.h"

namespace aotscope {

// Which fields of a PE image hold absolute addresses, and where those point.
class PeRelocations {
 public:
  PeRelocations(const PeFile& pe, std::vector<PeFile::BaseRelocation> relocations);

  // By address.
  const std::vector<PeFile::BaseRelocation>& all() const { return entries_; }
  std::optional<Rva> target_of(Rva field) const;

  static std::string_view type_name(uint8_t type);

 private:
  const PeFile& pe_;
  std::vector<PeFile::BaseRelocation> entries_;
  // Where each page's entries start. There are about as many pages as entries.
  unsigned page_bits_ = 0;
  std::vector<uint32_t> page_starts_;
};

}  // namespace aotscope
