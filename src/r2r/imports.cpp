#include "r2r/imports.h"

#include "clr/nibble_reader.h"
#include "r2r/fixup.h"

namespace aotscope::r2r {
namespace {

struct StoredSection {
  DataDirectory cells;
  uint16_t flags;
  uint8_t type;
  uint8_t cell_size;
  uint32_t signatures;
  uint32_t gc_maps;
};

std::vector<ImportSection> read_sections(const ImageFile& file) {
  // Compilers write about ten, and every look-up by address scans them.
  constexpr size_t most_sections = 256;
  std::vector<ImportSection> sections;
  uint64_t cells = 0;
  for (Cursor cursor(file.section(SectionId::imports));
       cursor.remaining() >= sizeof(StoredSection);) {
    if (sections.size() == most_sections) cursor.fail("too many import sections");
    const auto stored = cursor.read<StoredSection>();
    ImportSection& section = sections.emplace_back(ImportSection{
        .start = stored.cells.address(),
        .first_number = static_cast<uint32_t>(cells),
        .cell_size = stored.cell_size != 0 ? stored.cell_size : file.cpu().pointer_size});
    if (stored.signatures == 0) continue;
    file.attempt([&] {
      const uint32_t count = stored.cells.size / section.cell_size;
      section.signatures =
          file.memory().slice(Rva(stored.signatures), uint64_t{4} * count, "import signatures");
      if ((cells + count) * 4 > file.input.bytes.size())
        cursor.fail("more cells than the file can hold");
      section.count = count;
      cells += count;
    });
  }
  return sections;
}

}  // namespace

Imports::Imports(const ImageFile& file, const Modules& modules)
    : file_(file), modules_(modules), sections_(read_sections(file)), names_(cell_count()) {}

uint32_t Imports::cell_count() const {
  return sections_.empty() ? 0 : sections_.back().first_number + sections_.back().count;
}

const ImportSection& Imports::section_of(ImportCell cell) const {
  if (cell.section >= sections_.size() || cell.index >= sections_[cell.section].count) {
    throw_damaged("import section {} has no cell {}", cell.section, cell.index);
  }
  return sections_[cell.section];
}

Rva Imports::address_of(ImportCell cell) const {
  const ImportSection& section = section_of(cell);
  return section.start + uint64_t{cell.index} * section.cell_size;
}

Bytes Imports::signature_of(ImportCell cell) const {
  const Rva signature(section_of(cell).signatures.u32(uint64_t{4} * cell.index));
  return file_.memory().from(signature, "fixup signature");
}

Target Imports::target_of(ImportCell cell) const {
  // The kind is kept as the first byte of the name, so that a hit touches no signature.
  const std::string_view entry =
      names_.get(section_of(cell).first_number + cell.index, [&](Text& out) {
        const Bytes signature = signature_of(cell);
        spell_fixup(signature, modules_, out << static_cast<char>(fixup_kind(signature).target));
      });
  return {static_cast<Target::Kind>(entry.front()), entry.substr(1)};
}

std::optional<ImportCell> Imports::cell_at(Rva address) const {
  for (uint32_t number = 0; number < sections_.size(); ++number) {
    const ImportSection& section = sections_[number];
    if (!address.within(section.start, uint64_t{section.count} * section.cell_size)) continue;
    const auto offset = static_cast<uint32_t>(address - section.start);
    if (offset % section.cell_size != 0) break;
    return ImportCell{number, offset / section.cell_size};
  }
  return std::nullopt;
}

// Runs of cells, a run for each section. Both are stored as steps, and a step of zero ends them.
void Imports::for_each_fixup(Bytes list, const std::function<void(ImportCell)>& visit) {
  if (list.empty()) return;
  clr::NibbleReader reader(list.named("fixup list"));
  const auto advance = [&](uint32_t& number) {
    const uint32_t step = reader.read();
    if (step > UINT32_MAX - number) reader.fail("a number overflows");
    number += step;
    return step != 0;
  };
  ImportCell cell{.section = reader.read()};
  do {
    cell.index = reader.read();
    do {
      visit(cell);
    } while (advance(cell.index));
  } while (advance(cell.section));
}

}  // namespace aotscope::r2r
