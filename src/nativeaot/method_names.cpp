#include "nativeaot/method_names.h"

#include <algorithm>

#include "nativeaot/method_record.h"
#include "nativeaot/stubs.h"

namespace aotscope::nativeaot {

using clr::read_native_unsigned;

// `visit` returns whether to go on.
template <typename Visit>
void MethodNames::for_each_traced(Visit visit) const {
  enum : uint8_t { new_owner = 1, new_name = 2, new_signature = 4, new_generic_signature = 8 };
  const Rva start = module_.header().section(SectionId::stack_trace_map).address;
  Traced entry;
  for (Cursor cursor(module_.section_bytes(SectionId::stack_trace_map), 4); !cursor.at_end();) {
    const uint8_t changes = cursor.u8();
    if ((changes & new_owner) != 0) entry.owner = metadata_.from_token(cursor.u32());
    if ((changes & new_name) != 0) entry.name = read_native_unsigned(cursor);
    if ((changes & (new_signature | new_generic_signature)) != 0) {
      entry.signature = read_native_unsigned(cursor);
      entry.generic_names = (changes & new_signature) != 0 ? 0 : read_native_unsigned(cursor);
    }
    entry.address = start + cursor.position();
    entry.address = entry.address + cursor.i32();
    if (entry.owner && !visit(entry)) return;
  }
}

std::span<const MethodNames::Traced> MethodNames::traced() const {
  return traced_.get([&] {
    std::vector<Traced> found;
    for_each_traced([&](const Traced& entry) {
      found.push_back(entry);
      return true;
    });
    std::ranges::stable_sort(found, {}, &Traced::address);
    return found;
  });
}

std::vector<Handle> MethodNames::traced_owners() const {
  std::vector<Handle> owners;
  for_each_traced([&](const Traced& entry) {
    if (owners.empty() || owners.back().offset != entry.owner.offset) owners.push_back(entry.owner);
    return true;
  });
  return owners;
}

std::optional<MethodNames::Traced> MethodNames::find_traced(Rva address) const {
  // Sorting the map costs about as much as this many passes over it.
  constexpr unsigned cheap_scans = 8;
  std::optional<Traced> found;
  if (!traced_.ready() && scans_++ < cheap_scans) {
    for_each_traced([&](const Traced& entry) {
      if (entry.address == address) found = entry;
      return !found;
    });
    return found;
  }
  const auto entry = std::ranges::lower_bound(traced(), address, {}, &Traced::address);
  if (entry != traced().end() && entry->address == address) found = *entry;
  return found;
}

// Reflection calls a struct's methods on a box, through a stub.
Rva MethodNames::behind_stub(Rva entry_point) const {
  const Executable& executable = module_.executable();
  const std::optional<Fragment> body = fragments_.find(entry_point);
  const std::optional<Rva> target =
      body && body->record
          ? MethodRecord(executable, body->record).unboxing_target()
          : unboxing_stub_target(module_.arch(), executable.memory().try_from(entry_point),
                                 entry_point);
  return target.value_or(entry_point);
}

std::span<const MethodNames::Reflected> MethodNames::reflected() const {
  return reflected_.get([&] {
    constexpr uint32_t has_metadata = 4;
    constexpr uint32_t has_entry_point = 0x20;
    // Before .NET 10 an entry may have a signature in the type loader's format instead.
    const uint32_t needed = has_entry_point | (module_.release().dotnet < 10 ? has_metadata : 0);
    std::vector<Reflected> found;
    const ReferenceTable references = module_.references();
    module_.hash_table(SectionId::invoke_map).for_each([&](Cursor entry) {
      if ((read_native_unsigned(entry) & needed) != needed) return;
      const uint32_t method = read_native_unsigned(entry);
      const Rva owner = references.read(entry);
      found.push_back({behind_stub(references.read(entry)), owner, method});
    });
    std::ranges::stable_sort(found, {}, &Reflected::address);
    return found;
  });
}

std::optional<MethodName> MethodNames::find(Rva address) const {
  if (const std::optional<Traced> entry = find_traced(address)) {
    return metadata_.traced_method(entry->owner, entry->name, entry->signature,
                                   entry->generic_names);
  }
  const auto entry = std::ranges::lower_bound(reflected(), address, {}, &Reflected::address);
  if (entry == reflected().end() || entry->address != address) return std::nullopt;
  const Handle owner = types_.definition_of(entry->owner);
  if (!owner) return std::nullopt;
  return metadata_.reflected_method(owner, entry->method);
}

}  // namespace aotscope::nativeaot
