#include "support/r2r_sample.h"

#include <stdexcept>

namespace aotscope::test {

std::string shop_sample(std::string_view target) {
  return fixture("r2r/" + std::string(target) + "/Shop.dll");
}

EditableImage::EditableImage(const std::string& path)
    : bytes(read_file(path)),
      original_(bytes),
      pe_(Bytes(original_.data(), original_.size(), "sample")) {}

size_t EditableImage::position_of(Rva address) const {
  return pe_.memory().from(address, "sample").file_offset();
}

size_t EditableImage::header() const { return original_.find(std::string_view("RTR\0", 4)); }

size_t EditableImage::section_row(r2r::SectionId id) const {
  for (size_t i = 0; i < u32(header() + 12); ++i) {
    const size_t row = header() + 16 + 12 * i;
    if (u32(row) == static_cast<uint32_t>(id)) return row;
  }
  throw std::runtime_error("the sample has no such section");
}

size_t EditableImage::section(r2r::SectionId id) const {
  return position_of(Rva(u32(section_row(id) + 4)));
}

uint32_t EditableImage::u32(size_t position) const {
  return Bytes(bytes.data(), bytes.size(), "sample").u32(position);
}

EditableImage& EditableImage::set(size_t position, uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes.at(position + i) = static_cast<char>(value >> (8 * i));
  return *this;
}

}  // namespace aotscope::test
