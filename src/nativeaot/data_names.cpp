#include "nativeaot/data_names.h"

#include <algorithm>

#include "base/escape.h"

namespace aotscope::nativeaot {
namespace {

using clr::read_native_unsigned;
using Entry = DataNames::Entry;
using Kind = DataNames::Kind;

constexpr uint64_t first_field = 8;  // of an object, after its MethodTable pointer
constexpr uint64_t cell_size = 16;

class Collector {
 public:
  Collector(const Module& module, const Types& types) : module_(module), types_(types) {}

  std::vector<Entry> collect(const std::string& path, Diagnostics& diagnostics) && {
    // Of several entries for one address the first counts, so a field precedes its block.
    for (const auto step :
         {&Collector::method_tables, &Collector::frozen_objects, &Collector::static_fields,
          &Collector::constructed_statics, &Collector::generic_statics, &Collector::listed_cells,
          &Collector::unlisted_cells}) {
      diagnostics.attempt(path, [&] { (this->*step)(); });
    }
    std::ranges::stable_sort(entries_, {}, &Entry::address);
    entries_.erase(std::ranges::unique(entries_, {}, &Entry::address).begin(), entries_.end());
    return std::move(entries_);
  }

 private:
  void method_tables() {
    for (const Rva table : types_.all()) entries_.push_back({table, table});
  }

  // They lie as on the heap, each after a header word, up to a null MethodTable pointer.
  void frozen_objects() {
    constexpr uint64_t smallest_object = 24;
    const Region region = module_.header().section(SectionId::frozen_objects);
    for (Rva object = region.address + 8; region.contains(object);) {
      const std::optional<Rva> type = module_.pointer_at(object);
      if (!type) break;
      const MethodTable table = types_.at(*type);
      entries_.push_back({object, *type, 0, table.is_string() ? Kind::string : Kind::object});
      const uint64_t length = module_.from(object, "frozen object").u32(first_field);
      object = object + std::max(smallest_object,
                                 align_up(table.base_size + length * table.component_size(), 8));
    }
  }

  // Only for fields that reflection can see.
  void static_fields() {
    constexpr uint32_t has_metadata = 8;
    constexpr uint32_t has_only_offset = 0x20;
    constexpr Kind storage_kinds[] = {Kind::static_field, Kind::gc_statics, Kind::thread_statics};
    const ReferenceTable references = module_.references();
    module_.hash_table(SectionId::field_map).for_each([&](Cursor entry) {
      const uint32_t flags = read_native_unsigned(entry);
      if (flags % 4 == 0 || (flags & has_only_offset) != 0) return;
      if (module_.release().dotnet < 10 && (flags & has_metadata) == 0) return;
      const Rva type = references.read(entry);
      const uint32_t field = read_native_unsigned(entry);
      entries_.push_back({references.read(entry), type, field, storage_kinds[flags % 4 - 1]});
    });
  }

  void constructed_statics() {
    const ReferenceTable references = module_.references();
    module_.hash_table(SectionId::static_constructors).for_each([&](Cursor entry) {
      const Rva type = references.read(entry);
      entries_.push_back({references.read(entry), type, 0, Kind::statics});
    });
  }

  // An entry is a type, then tagged references up to a tag of 0.
  void generic_statics() {
    constexpr std::pair<uint32_t, Kind> tags[] = {
        {0x42, Kind::statics}, {0x43, Kind::gc_statics}, {0x49, Kind::thread_statics}};
    const ReferenceTable types = module_.references(SectionId::layout_references);
    const ReferenceTable statics = module_.references(SectionId::statics_references);
    module_.hash_table(SectionId::generic_statics).for_each([&](Cursor entry) {
      const Rva type = types.read(entry);
      for (size_t left = std::size(tags); left > 0; --left) {
        const auto* tag =
            std::ranges::find(tags, read_native_unsigned(entry), &std::pair<uint32_t, Kind>::first);
        if (tag == std::end(tags)) break;
        entries_.push_back({statics.read(entry), type, 0, tag->second});
      }
    });
  }

  // From .NET 11, a sparse array gives the interface and the slot of each cell that differs from
  // the one before it.
  void listed_cells() {
    const Region cells = module_.header().section(SectionId::dispatch_cells);
    const Bytes info = module_.section_bytes(SectionId::dispatch_cell_info);
    if (info.empty()) return;
    const clr::NativeArray changes(info);
    const ReferenceTable references = module_.references(SectionId::layout_references);
    // The cells take no room in the file, so their number is capped.
    const uint64_t count = std::min(cells.size / cell_size, uint64_t{changes.size()} + UINT16_MAX);
    Entry cell{.kind = Kind::dispatch_cell};
    for (uint32_t i = 0; i < count; ++i) {
      if (std::optional<Cursor> change = changes.find(i)) {
        cell.type = references.read(*change);
        cell.detail = read_native_unsigned(*change);
      }
      cell.address = cells.address + i * cell_size;
      entries_.push_back(cell);
    }
  }

  // Before that, a cell is a stub's address and an offset to the interface, marked in its low bits.
  // Cells for one slot lie together, and a cell without a stub follows them and holds the slot.
  void unlisted_cells() {
    constexpr uint64_t mark = 3;
    if (module_.release().dotnet >= 11) return;
    const Rva writable = module_.header().section(SectionId::type_manager).address;
    const Rva piece =
        module_.hydrated().address ? module_.hydrated().address : module_.piece_start(writable);
    const Bytes bytes = module_.try_from(piece);
    std::vector<Entry> run;
    for (uint64_t at = -piece.value % cell_size; bytes.has(at, cell_size); at += cell_size) {
      const uint64_t word = bytes.u64(at + 8);
      const Rva cell = piece + at;
      const Rva type = cell + 8 + bytes.i32(at + 8) - mark;
      if (word % 4 == mark && word >> 32 == 0 && std::ranges::binary_search(types_.all(), type)) {
        run.push_back({cell, type, 0, Kind::dispatch_cell});
        continue;
      }
      if (bytes.u64(at) == 0 && word <= UINT16_MAX) {
        for (Entry& entry : run) entry.detail = static_cast<uint32_t>(word);
        entries_.insert(entries_.end(), run.begin(), run.end());
      }
      run.clear();
    }
  }

  const Module& module_;
  const Types& types_;
  std::vector<Entry> entries_;
};

Target::Kind target_kind(Kind kind) {
  switch (kind) {
    case Kind::type:
      return Target::Kind::type;
    case Kind::string:
      return Target::Kind::string;
    case Kind::static_field:
      return Target::Kind::field;
    default:
      return Target::Kind::data;
  }
}

}  // namespace

DataNames::DataNames(const Module& module, const Metadata& metadata, const Types& types,
                     const std::string& path, Diagnostics& diagnostics)
    : module_(module),
      metadata_(metadata),
      types_(types),
      entries_(Collector(module, types).collect(path, diagnostics)),
      names_(entries_.size()) {}

Target DataNames::target_at(Rva address) const {
  const auto found = std::ranges::lower_bound(entries_, address, {}, &Entry::address);
  if (found == entries_.end() || found->address != address) return {};
  return {target_kind(found->kind),
          names_.get(found - entries_.begin(), [&](Text& out) { spell(*found, out); })};
}

Bytes DataNames::utf16_of(const Entry& string) const {
  const Bytes object = module_.from(string.address, "frozen string");
  return object.slice(first_field + 4, uint64_t{2} * object.u32(first_field));
}

void DataNames::spell(const Entry& entry, Text& out) const {
  const auto type = [&](Rva table) -> Text& {
    types_.spell(table, clr::TypeStyle::qualified, out);
    return out;
  };
  switch (entry.kind) {
    case Kind::type:
      type(entry.type);
      break;
    case Kind::string:
      out << StringLiteral{utf16_of(entry)};
      break;
    case Kind::object: {
      const size_t start = out.size();
      out << "frozen ";
      if (type(entry.type).view().substr(start) != "frozen System.RuntimeType") break;
      out.truncate(start);
      out << "typeof(";
      type(module_.pointer_at(entry.address + first_field).value_or(Rva())) << ')';
      break;
    }
    case Kind::static_field:
      type(entry.type) << '.' << metadata_.field_name(entry.detail);
      break;
    case Kind::statics:
      type(entry.type) << " statics";
      break;
    case Kind::gc_statics:
      type(entry.type) << " GC statics";
      break;
    case Kind::thread_statics:
      type(entry.type) << " thread statics";
      break;
    case Kind::dispatch_cell:
      type(entry.type) << " slot " << entry.detail;
      break;
  }
}

}  // namespace aotscope::nativeaot
