#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/address.h"
#include "r2r/header.h"
#include "support/paths.h"

namespace aotscope::test {

// The Shop sample, compiled for a target such as "net10-linux-arm64".
std::string shop_sample(std::string_view target = "net10-linux-x64");

// A copy of a ReadyToRun image to damage. Positions are file offsets.
class EditableImage {
 public:
  explicit EditableImage(const std::string& path = shop_sample());

  size_t position_of(Rva address) const;
  size_t header() const;
  size_t section(r2r::SectionId id) const;
  // The section's row in the header: its id, address and size.
  size_t section_row(r2r::SectionId id) const;

  uint32_t u32(size_t position) const;
  EditableImage& set(size_t position, uint64_t value, size_t size);

  // Writes the copy as Shop.dll in a folder of its own, and returns the path.
  std::string save() const { return folder_.add("Shop.dll", bytes); }

  std::string bytes;

 private:
  std::string original_;
  PeFile pe_;
  ScratchFolder folder_;
};

}  // namespace aotscope::test
