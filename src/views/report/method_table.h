#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tasks/listing.h"

namespace aotscope {

// Numbers the methods of a file, through all the images in it.
class MethodTable {
 public:
  struct Entry {
    const Image* image;
    const Method* method;
    std::string name;
  };

  MethodTable(const std::shared_ptr<const Image>& file, Diagnostics& diagnostics);
  MethodTable(const MethodTable&) = delete;
  MethodTable& operator=(const MethodTable&) = delete;

  const std::vector<Entry>& entries() const { return entries_; }
  std::optional<uint32_t> number_of(const Image& image, const Method& method) const;
  std::optional<uint32_t> first_named(std::string_view name) const;
  // The method that a line calls or takes the address of, if it is here and no other could be
  // meant.
  std::optional<uint32_t> named_by(const Image& image, const ListingLine& line) const;

 private:
  struct Namesakes {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  std::vector<std::shared_ptr<const Image>> images_;
  std::unordered_map<const Image*, uint32_t> first_numbers_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, Namesakes> by_name_;
};

}  // namespace aotscope
