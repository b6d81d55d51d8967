#include "coreclr/types.h"

#include <bit>

#include "base/cursor.h"
#include "clr/metadata_tables.h"

namespace aotscope::coreclr {
namespace {

enum TypeFlag : uint32_t {
  generic_mask = 0x30,
  generic_definition = 0x30,
  vector_flag = 0x20000,
  array_mask = 0xc0000,
  array_category = 0x80000,
  has_element_size = 0x80000000,  // which then takes the place of the low 16 flags
};

enum MethodKind : uint16_t { instantiated = 5, dynamic = 7, kind_mask = 7 };

// The low bits tell a pointer to the canonical MethodTable from one to the EEClass.
constexpr uint64_t canonical_tag = 3;

ProcessAddress canonical_of(const Instance& clr, ProcessAddress type) {
  const uint64_t word = clr.pointer_or_null(type + clr.layout.type.class_or_canonical).value;
  return (word & canonical_tag) != 0 ? ProcessAddress(word & ~canonical_tag) : type;
}

ProcessAddress class_of(const Instance& clr, ProcessAddress type) {
  return clr.pointer_or_null(canonical_of(clr, type) + clr.layout.type.class_or_canonical);
}

std::vector<TypeHandle> read_handles(const Instance& clr, ProcessAddress first, uint16_t count) {
  Cursor cursor(clr.memory.read(first, count * pointer_size, "type arguments"));
  std::vector<TypeHandle> handles(count);
  for (TypeHandle& handle : handles) handle = TypeHandle(cursor.u64());
  return handles;
}

std::string_view tier_name(uint32_t tier) {
  static constexpr std::string_view names[] = {
      "tier 0", "tier 1", "OSR", "optimized", "tier 0, instrumented", "tier 1, instrumented"};
  return tier < std::size(names) ? names[tier] : "";
}

}  // namespace

TypeInfo::TypeInfo(const Instance& clr, TypeHandle type)
    : clr_(clr),
      address_(type.value),
      flags_(clr.memory.read(address_ + clr.layout.type.flags, 4, "type").u32(0)) {}

bool TypeInfo::exists(const Instance& clr, TypeHandle type) {
  if (!type || type.value % pointer_size != 0) return false;
  const ProcessAddress shared = class_of(clr, ProcessAddress(type.value));
  if (!shared) return false;
  const ProcessAddress owner = clr.pointer_or_null(shared + clr.layout.type.class_owner);
  return owner && class_of(clr, owner) == shared;
}

uint32_t TypeInfo::base_size() const {
  return clr_.memory.u32(address_ + clr_.layout.type.base_size);
}

uint32_t TypeInfo::element_size() const {
  return (flags_ & has_element_size) != 0 ? flags_ & UINT16_MAX : 0;
}

bool TypeInfo::is_array() const { return (flags_ & array_mask) == array_category; }

bool TypeInfo::is_generic() const {
  return (flags_ & has_element_size) == 0 && (flags_ & generic_mask) != 0;
}

uint32_t TypeInfo::rank() const {
  if ((flags_ & vector_flag) != 0) return 0;
  // Each dimension adds a length and a lower bound to a vector's size.
  constexpr uint32_t vector_size = 24;
  constexpr uint32_t highest_rank = 32;
  const uint32_t rank = (base_size() - vector_size) / 8;
  if (rank == 0 || rank > highest_rank) throw_damaged("an array type has {} dimensions", rank);
  return rank;
}

TypeHandle TypeInfo::element_type() const {
  return TypeHandle(clr_.memory.u64(address_ + clr_.layout.type.dictionaries));
}

TypeHandle TypeInfo::parent() const {
  return TypeHandle(clr_.memory.u64(address_ + clr_.layout.type.parent));
}

ProcessAddress TypeInfo::module() const {
  const Layout::MethodTable& at = clr_.layout.type;
  const Memory& memory = clr_.memory;
  if (!at.module_is_loader || !is_generic()) return memory.pointer(address_ + at.module);

  // Each low flag stands for an optional slot. Two of those end the fixed part, and the others
  // follow the pointers to the vtable's chunks.
  constexpr uint32_t has_module_slot = 0x10;
  constexpr uint32_t slots_per_chunk = 8;
  const ProcessAddress canonical = canonical_of(clr_, address_);
  const uint32_t slots = memory.u16(canonical + at.more_flags);
  if ((slots & has_module_slot) == 0) return memory.pointer(canonical + at.module);
  uint64_t index = std::popcount(slots & (has_module_slot - 1));
  if (index >= 2) {
    index += align_up(memory.u16(canonical + at.virtual_count), slots_per_chunk) / slots_per_chunk;
  }
  return memory.pointer(canonical + at.dictionaries + index * pointer_size);
}

uint32_t TypeInfo::row() const {
  const Layout::MethodTable& at = clr_.layout.type;
  const uint32_t row = clr_.memory.u32(address_ + at.more_flags) >> at.row_shift;
  if (row == UINT32_MAX >> at.row_shift) throw_unusable("a type's token overflows its field");
  return row;
}

std::vector<TypeHandle> TypeInfo::arguments() const {
  if (!is_generic() || (flags_ & generic_mask) == generic_definition) return {};
  // Each generic type in the hierarchy has a dictionary, which starts with its arguments. The
  // counts lie before the list of them, and this type's own is the last.
  const Memory& memory = clr_.memory;
  const ProcessAddress list = memory.pointer(address_ + clr_.layout.type.dictionaries);
  const uint64_t last = memory.u16(list - 4) - 1;
  return read_handles(clr_, memory.pointer(list + last * pointer_size), memory.u16(list - 2));
}

MethodInfo::MethodInfo(const Instance& clr, MethodHandle method)
    : clr_(clr),
      address_(method.value),
      kind_(clr.memory.read(address_ + clr.layout.method.flags, 2, "method").u16(0) & kind_mask) {}

ProcessAddress MethodInfo::chunk() const {
  const Layout::MethodDesc& at = clr_.layout.method;
  return address_ - at.chunk_size - clr_.memory.u8(address_ + at.chunk_index) * pointer_size;
}

TypeHandle MethodInfo::owner() const {
  return TypeHandle(clr_.memory.u64(chunk() + clr_.layout.method.chunk_type));
}

std::optional<uint32_t> MethodInfo::token() const {
  constexpr unsigned half = 12;
  constexpr uint32_t half_mask = (1 << half) - 1;
  const Layout::MethodDesc& at = clr_.layout.method;
  const uint32_t row = (clr_.memory.u16(chunk() + at.chunk_token_high) & half_mask) << half |
                       (clr_.memory.u16(address_ + at.token_low) & half_mask);
  if (row == 0 || is_dynamic()) return std::nullopt;
  return clr::Token{clr::TableId::method_def, row}.value();
}

std::vector<TypeHandle> MethodInfo::arguments() const {
  constexpr uint16_t definition = 1;
  const Layout::MethodDesc& at = clr_.layout.method;
  const Memory& memory = clr_.memory;
  if (kind_ != instantiated || (memory.u16(address_ + at.generic_kind) & kind_mask) == definition) {
    return {};
  }
  return read_handles(clr_, memory.pointer(address_ + at.dictionary),
                      memory.u16(address_ + at.generic_count));
}

bool MethodInfo::is_dynamic() const { return kind_ == dynamic; }

std::string MethodInfo::dynamic_name() const {
  return clr_.utf8_at(clr_.pointer_or_null(address_ + clr_.layout.method.name));
}

Bytes MethodInfo::dynamic_signature() const {
  const Layout::MethodDesc& at = clr_.layout.method;
  const uint32_t size =
      std::min<uint32_t>(clr_.memory.u32(address_ + at.signature_size), UINT16_MAX);
  return clr_.memory.read(clr_.memory.pointer(address_ + at.signature), size, "signature");
}

std::string_view MethodInfo::tier_of(ProcessAddress code) const {
  const Layout::CodeVersion& at = clr_.layout.version;
  const std::optional<uint32_t> code_data = clr_.layout.method.code_data;
  if (!code_data) return {};
  constexpr uint16_t is_tiered = 0x8000;
  if ((clr_.memory.u16(address_ + clr_.layout.method.token_low) & is_tiered) == 0) return {};
  const ProcessAddress data = clr_.memory.pointer(address_ + *code_data);
  if (!data) return {};
  // Every version but the first has a node.
  constexpr unsigned most_versions = 256;
  const ProcessAddress state = clr_.memory.pointer(data + at.state);
  ProcessAddress node = state ? clr_.memory.pointer(state + at.list) : ProcessAddress();
  for (unsigned count = 0; node; node = clr_.memory.pointer(node + at.next)) {
    if (++count > most_versions) return {};
    if (clr_.memory.pointer(node + at.code) == code) {
      return tier_name(clr_.memory.u32(node + at.tier));
    }
  }
  return tier_name(0);
}

}  // namespace aotscope::coreclr
