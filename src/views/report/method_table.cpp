#include "views/report/method_table.h"

#include "image/code_map.h"
#include "views/method_view.h"

namespace aotscope {

MethodTable::MethodTable(const std::shared_ptr<const Image>& file, Diagnostics& diagnostics)
    : images_(file->members()) {
  images_.push_back(file);
  Text name;
  for (const std::shared_ptr<const Image>& image : images_) {
    if (!image->identity().why_no_code.empty()) continue;
    diagnostics.attempt(image->identity().path, [&] {
      const std::span<const Method> methods = image->methods();
      first_numbers_[image.get()] = static_cast<uint32_t>(entries_.size());
      for (const Method& method : methods) {
        name.clear();
        spell_name_or_address(*image, method, diagnostics, name);
        entries_.push_back({image.get(), &method, name.str()});
      }
    });
  }
  by_name_.reserve(entries_.size());
  for (uint32_t number = 0; number < entries_.size(); ++number) {
    Namesakes& namesakes = by_name_[entries_[number].name];
    if (namesakes.count++ == 0) namesakes.first = number;
  }
}

std::optional<uint32_t> MethodTable::number_of(const Image& image, const Method& method) const {
  const auto first = first_numbers_.find(&image);
  if (first == first_numbers_.end()) return std::nullopt;
  return first->second + static_cast<uint32_t>(&method - image.methods().data());
}

std::optional<uint32_t> MethodTable::first_named(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return std::nullopt;
  return found->second.first;
}

std::optional<uint32_t> MethodTable::named_by(const Image& image, const ListingLine& line) const {
  if (line.target.kind != Target::Kind::method) return std::nullopt;
  const auto found = by_name_.find(line.target.name);
  if (found != by_name_.end() && found->second.count == 1) return found->second.first;
  if (line.instruction->hole != Hole::destination) return std::nullopt;
  const Rva destination(static_cast<uint64_t>(line.instruction.value));
  const uint32_t index = image.code_map().find(destination);
  if (index == CodeMap::no_method) return std::nullopt;
  return number_of(image, image.methods()[index]);
}

}  // namespace aotscope
