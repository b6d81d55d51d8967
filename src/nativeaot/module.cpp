#include "nativeaot/module.h"

#include "base/error.h"

namespace aotscope::nativeaot {

Module::Module(const Executable& executable, Rva header_address)
    : executable_(executable),
      header_(executable, header_address),
      gc_info_format_{.arch = executable.arch().value(),
                      .os = executable.os(),
                      .version = header_.release().gc_info_version} {}

Bytes Module::section_bytes(SectionId id) const {
  const Region region = header_.section(id);
  if (region.size == 0) return {};
  return from(region.address, section_name(id).data()).slice(0, region.size);
}

clr::NativeHashtable Module::hash_table(SectionId id) const {
  const Bytes bytes = section_bytes(id);
  return bytes.empty() ? clr::NativeHashtable() : clr::NativeHashtable(bytes);
}

ReferenceTable Module::references(SectionId id) const {
  return {section_bytes(id), header_.section(id).address};
}

const HydratedData& Module::hydrated() const {
  return hydrated_.get([&] {
    const Region source = header_.section(SectionId::dehydrated_data);
    const AddressSpace& memory = executable_.memory();
    if (!source.address) return HydratedData();
    if (!release().records_commands_size) return rehydrate(memory, source.address, 4, source.size);
    return rehydrate(memory, source.address, 8,
                     memory.from(source.address, "dehydrated data").u32(4));
  });
}

Bytes Module::try_from(Rva address) const {
  const Bytes stored = executable_.memory().try_from(address);
  if (!stored.empty()) return stored;
  const HydratedData& data = hydrated();
  return Bytes(data.contents, "rehydrated data").clipped(address - data.address, UINT64_MAX);
}

Bytes Module::from(Rva address, const char* label) const {
  const Bytes bytes = try_from(address);
  return bytes.empty() ? executable_.memory().from(address, label) : bytes.named(label);
}

std::optional<Rva> Module::pointer_at(Rva field) const {
  if (!executable_.memory().try_from(field).empty()) return executable_.pointer_at(field);
  const Rva target(from(field, "pointer").u64(0));
  return target ? std::optional(target) : std::nullopt;
}

Region Module::piece_around(Rva address) const {
  const AddressSpace& memory = executable_.memory();
  if (memory.try_from(address).empty()) return {hydrated().address, hydrated().contents.size()};
  const Segment& segment = *memory.segment_at(address);
  return {segment.address, std::min<uint64_t>(segment.size, segment.bytes.size())};
}

}  // namespace aotscope::nativeaot
