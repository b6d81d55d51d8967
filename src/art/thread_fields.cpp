#include "art/thread_fields.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "art/thread_layouts.h"
#include "base/error.h"

namespace aotscope::art {

Register thread_register(Arch arch) {
  constexpr std::array<Register, 4> by_arch = {gs_segment, fs_segment, 19, 9};
  return by_arch.at(static_cast<size_t>(arch));
}

ThreadFields ThreadFields::of_version(unsigned version, unsigned pointer_size) {
  const ThreadLayout* layout = std::ranges::find(thread_layouts, version, &ThreadLayout::version);
  if (layout == std::end(thread_layouts)) {
    std::string known;
    for (const ThreadLayout& each : thread_layouts) known += format(" {:03}", each.version);
    throw_unusable("there are thread offsets only for the OAT versions{}", known);
  }
  const ThreadOffsets& offsets = pointer_size == 4 ? layout->narrow : layout->wide;
  ThreadFields fields;
  for (size_t i = 0; i < std::size(thread_field_names); ++i) {
    if (offsets[i] != absent) fields.set(offsets[i], thread_field_names[i]);
  }
  uint32_t offset = offsets.back();
  for (const Entrypoint& entrypoint : entrypoints) {
    if (version < entrypoint.first_version || version > entrypoint.last_version) continue;
    fields.set(offset, entrypoint.name);
    offset += pointer_size;
  }
  for (const LateField& field : late_fields) {
    if (version >= field.first_version) fields.set(offset + field.slot * pointer_size, field.name);
  }
  return fields;
}

ThreadFields ThreadFields::parse(std::string_view table, unsigned pointer_size) {
  llvm::StringRef rest = table;
  rest.consume_front("\xef\xbb\xbf");
  const auto read_number = [](llvm::StringRef word, uint16_t& out) {
    const bool is_hex = word.consume_front_insensitive("0x");
    return !word.getAsInteger(is_hex ? 16 : 10, out);
  };
  ThreadFields fields;
  for (unsigned number = 1; !rest.empty(); ++number) {
    llvm::StringRef line;
    std::tie(line, rest) = rest.split('\n');
    llvm::SmallVector<llvm::StringRef, 3> words;
    llvm::SplitString(line, words);
    if (words.empty() || words[0].starts_with("#")) continue;
    if (words.size() > 1 && words.end()[-2].equals_insensitive("offset")) continue;
    uint16_t size = pointer_size;
    uint16_t offset = 0;
    if (words.size() < 2 || words.size() > 3 || !read_number(words.end()[-2], offset) ||
        (words.size() == 3 && !read_number(words[0], size))) {
      throw_unusable("line {} is not a pointer size, an offset and a name", number);
    }
    if (size == pointer_size) fields.set(offset, words.back());
  }
  if (fields.names_.empty()) throw_unusable("it has no offsets for {}-byte pointers", pointer_size);
  return fields;
}

void ThreadFields::set(uint32_t offset, std::string_view name) {
  if (offset >= name_at_.size()) name_at_.resize(offset + 1);
  name_at_[offset] = static_cast<uint32_t>(names_.size() + 1);
  names_.append(name).push_back('\0');
}

Target ThreadFields::at(uint32_t offset) const {
  if (offset >= name_at_.size() || name_at_[offset] == 0) return {};
  const char* name = &names_[name_at_[offset] - 1];
  const bool is_entrypoint = name[0] == 'p' && llvm::isUpper(name[1]);
  return {is_entrypoint ? Target::Kind::helper : Target::Kind::field, name};
}

}  // namespace aotscope::art
