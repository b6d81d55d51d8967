#include "art/bss_slots.h"

#include <algorithm>
#include <bit>

#include "dex/spelling.h"

namespace aotscope::art {

BssSlots::BssSlots(const OatFile& oat, const DexSet& dex_files, Diagnostics& diagnostics,
                   std::string_view path)
    : oat_(oat), dex_files_(dex_files), bss_(range_of("oatbss")) {
  const ElfSymbols symbols = oat.elf().dynamic_symbols();
  if (const auto roots = symbols.find("oatbssroots")) first_root_ = roots->address;
  if (const auto entry = symbols.find("oatdataimgrelroappimage")) {
    first_app_image_entry_ = entry->address;
  }
  image_table_ = range_of("oatdataimgrelro");
  if (image_table_.size == 0) image_table_ = range_of("oatdatabimgrelro");
  image_table_.size =
      std::min<uint64_t>(image_table_.size, oat.elf().memory().try_from(image_table_.start).size());

  for (uint32_t index = 0; index < oat.records().size(); ++index) {
    for (const BssMap map : oat.records()[index].bss_maps) {
      const FoundDex* dex = dex_files.find(index);
      if (dex != nullptr) diagnostics.attempt(path, [&] { read_map(index, dex->file, map); });
    }
  }
  std::ranges::stable_sort(slots_, {}, &Slot::address);
}

BssSlots::Range BssSlots::range_of(std::string_view symbol) const {
  const ElfSymbols symbols = oat_.elf().dynamic_symbols();
  const auto first = symbols.find(symbol);
  const auto last = symbols.find(format("{}lastword", symbol));
  if (!first || !last || last->address < first->address) return {};
  return {first->address, last->address - first->address + 4};
}

void BssSlots::read_map(uint32_t dex_file, const dex::DexFile& file, BssMap map) {
  const std::array counts = {file.method_count(), file.type_count(), file.string_count(),
                             file.prototype_count()};
  const uint32_t count = counts.at(static_cast<size_t>(map.kind));
  const unsigned index_bits = oat_.version().bss_maps == 1 ? 16 : std::bit_width(count - 1);
  const unsigned slot_size = map.kind == BssKind::method ? oat_.cpu().pointer_size : 4;
  Cursor cursor(oat_.data().named(".bss map"), map.offset);
  for (uint32_t left = cursor.checked_count(cursor.u32(), 8); left > 0; --left) {
    const uint64_t word = cursor.u32();
    uint32_t offset = cursor.u32();
    const auto last = static_cast<uint32_t>(word & ((uint64_t{1} << index_bits) - 1));
    for (uint32_t below = 0; below <= 32 - index_bits; ++below) {
      if (below > 0 && (word >> (32 - below) & 1) == 0) continue;
      if (slots_.size() > oat_.data().size() * 4) cursor.fail("the maps have too many slots");
      slots_.push_back({bss_.start + offset, map.kind, dex_file, last - below});
      offset -= slot_size;
    }
  }
}

void BssSlots::spell(const Slot& slot, Text& out) const {
  constexpr std::array spellers = {dex::spell_method, dex::spell_type, dex::spell_string,
                                   dex::spell_prototype};
  spellers.at(static_cast<size_t>(slot.kind))(dex_files_.find(slot.dex_file)->file, slot.index,
                                              out);
}

Target BssSlots::target_at(Rva address) const {
  using Kind = Target::Kind;
  if (image_table_.holds(address)) {
    const NameCache& names = image_names_.get([&] { return NameCache(image_table_.size / 4 + 1); });
    const uint64_t entry = (address - image_table_.start) / 4;
    return {Kind::data, names.get(entry, [&](Text& out) {
              const Bytes table = oat_.elf().memory().from(image_table_.start, "image offsets");
              out << (address < first_app_image_entry_ ? "boot image+" : "app image+")
                  << Hex{table.u32(entry * 4)};
            })};
  }
  if (!bss_.holds(address)) return {};
  const auto slot = std::ranges::lower_bound(slots_, address, {}, &Slot::address);
  if (slot == slots_.end() || slot->address != address) {
    return {Kind::data,
            first_root_ && address >= first_root_ ? ".bss class or string" : ".bss slot"};
  }
  constexpr std::array kinds = {Kind::method, Kind::type, Kind::string, Kind::type};
  const NameCache& names = slot_names_.get([&] { return NameCache(slots_.size()); });
  return {kinds.at(static_cast<size_t>(slot->kind)),
          names.get(slot - slots_.begin(), [&](Text& out) { spell(*slot, out); })};
}

}  // namespace aotscope::art
