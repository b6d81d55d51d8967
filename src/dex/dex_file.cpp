#include "dex/dex_file.h"

#include "base/leb128.h"
#include "base/limits.h"

namespace aotscope::dex {
namespace {

constexpr size_t header_size = 0x70;
constexpr size_t file_size_field = 0x20;
constexpr size_t data_size_field = 0x68;
constexpr size_t data_offset_field = 0x6c;
constexpr uint32_t no_index = UINT32_MAX;

}  // namespace

bool DexFile::has_signature(Bytes file) {
  return file.chars().starts_with("dex\n") || file.chars().starts_with("cdex");
}

DexFile::DexFile(Bytes from_header) : is_compact_(from_header.chars().starts_with("cdex")) {
  const Bytes file = from_header.named("dex file");
  if (!has_signature(file)) file.fail(0, "it lacks its signature");
  ids_ = file.slice(0, file.u32(file_size_field));
  ids_.require(0, header_size);
  data_ = is_compact_ ? file.slice(ids_.u32(data_offset_field), ids_.u32(data_size_field)) : ids_;
  const auto table = [&](size_t field, size_t size, const char* label) {
    return ids_.named(label).slice(ids_.u32(field + 4), uint64_t{ids_.u32(field)} * size);
  };
  strings_ = table(0x38, 4, "dex string ids");
  types_ = table(0x40, 4, "dex type ids");
  prototypes_ = table(0x48, prototype_size, "dex prototype ids");
  methods_ = table(0x58, sizeof(MethodId), "dex method ids");
  classes_ = table(0x60, class_size, "dex class definitions");
}

std::vector<uint8_t> DexFile::standalone() const {
  std::vector<uint8_t> file(ids_.span().begin(), ids_.span().end());
  if (is_compact_) {
    const auto data_offset = static_cast<uint32_t>(file.size());
    std::memcpy(&file[data_offset_field], &data_offset, sizeof data_offset);
    file.insert(file.end(), data_.span().begin(), data_.span().end());
  }
  return file;
}

std::string_view DexFile::string(uint32_t index) const {
  Cursor cursor(data_, strings_.u32(uint64_t{index} * 4));
  read_uleb128(cursor);  // the length in UTF-16 units
  const std::string_view text = cursor.rest().clipped(0, Limits::name_length).chars();
  return text.substr(0, text.find('\0'));
}

Prototype DexFile::prototype(uint32_t index) const {
  const Bytes id = prototypes_.slice(uint64_t{index} * prototype_size, prototype_size);
  const uint64_t list = id.u32(8);
  return {id.u32(4), list == 0 ? Bytes() : data_.slice(list + 4, uint64_t{data_.u32(list)} * 2)};
}

uint32_t DexFile::type_of_class(uint32_t class_index) const { return class_at(class_index).u16(0); }

std::string_view DexFile::source_file(uint32_t class_index) const {
  const uint32_t name = class_at(class_index).u32(16);
  return name == no_index ? std::string_view() : string(name);
}

std::span<const uint32_t> DexFile::methods_of(uint32_t class_index) const {
  if (class_index >= class_count()) return {};
  const Members& all = members();
  const uint32_t start = all.class_starts[class_index];
  return std::span(all.methods).subspan(start, all.class_starts[class_index + 1] - start);
}

MethodDefinition DexFile::definition(uint32_t method) const {
  return method < method_count() ? members().definitions[method] : MethodDefinition{};
}

const DexFile::Members& DexFile::members() const {
  return members_.get([&] {
    Members out;
    out.definitions.resize(method_count());
    out.methods.reserve(method_count());
    out.class_starts.reserve(class_count() + 1);
    out.class_starts.push_back(0);
    // Each member takes some bytes, unless damaged classes share one list.
    uint64_t budget = data_.size();
    for (uint32_t index = 0; index < class_count(); ++index) {
      try {
        read_class(index, budget, out);
      } catch (const Error& error) {
        if (!out.damage) out.damage = error;
      }
      out.class_starts.push_back(static_cast<uint32_t>(out.methods.size()));
    }
    return out;
  });
}

void DexFile::read_class(uint32_t class_index, uint64_t& budget, Members& out) const {
  const uint32_t offset = class_at(class_index).u32(24);
  if (offset == 0) return;
  Cursor cursor(data_.named("dex class data"), offset);
  const auto read_count = [&] {
    const uint64_t count = cursor.checked_count(read_uleb128(cursor));
    if (count > budget) cursor.fail("the classes have more members than the file has bytes");
    budget -= count;
    return count;
  };
  const uint64_t static_fields = read_count();
  const uint64_t fields = static_fields + read_count();
  const uint64_t direct_methods = read_count();
  const uint64_t methods = direct_methods + read_count();
  for (uint64_t i = 0; i < 2 * fields; ++i) read_uleb128(cursor);
  uint64_t method = 0;
  for (uint64_t i = 0; i < methods; ++i) {
    method = (i == direct_methods ? 0 : method) + read_uleb128(cursor);
    if (method >= method_count()) cursor.fail("a method index is out of range");
    read_uleb128(cursor);  // access flags
    const auto code_offset = static_cast<uint32_t>(read_uleb128(cursor));
    MethodDefinition& definition = out.definitions[method];
    // Of two definitions of one method, ART uses the first.
    if (definition.class_index == MethodDefinition::undefined) {
      definition = {class_index, code_offset};
    }
    out.methods.push_back(static_cast<uint32_t>(method));
  }
}

}  // namespace aotscope::dex
