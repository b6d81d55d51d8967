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
  return executable_.memory().slice(region.address, region.size, section_name(id).data());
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

// A file may hold zeros for the start of that region, so its bytes alone do not tell.
Bytes Module::try_hydrated(Rva address) const {
  const Region source = header_.section(SectionId::dehydrated_data);
  const Bytes first_word = executable_.memory().try_from(source.address);
  if (!source.address || !first_word.has(0, 4)) return {};
  const Rva start = source.address + first_word.i32(0);
  const AddressSpace& memory = executable_.memory();
  if (address < start || memory.segment_at(address) != memory.segment_at(start)) return {};
  return Bytes(hydrated().contents, "rehydrated data").clipped(address - start, UINT64_MAX);
}

Bytes Module::try_from(Rva address) const {
  const Bytes bytes = try_hydrated(address);
  return bytes.empty() ? executable_.memory().try_from(address) : bytes;
}

Bytes Module::from(Rva address, const char* label) const {
  const Bytes bytes = try_from(address);
  return bytes.empty() ? executable_.memory().from(address, label) : bytes.named(label);
}

std::optional<Rva> Module::pointer_at(Rva field) const {
  const Bytes bytes = try_hydrated(field);
  if (bytes.empty()) return executable_.pointer_at(field);
  const Rva target(bytes.u64(0));
  return target ? std::optional(target) : std::nullopt;
}

Rva Module::piece_start(Rva address) const {
  if (!try_hydrated(address).empty()) return hydrated().address;
  const Segment* segment = executable_.memory().segment_at(address);
  return segment != nullptr ? segment->address : address;
}

}  // namespace aotscope::nativeaot
