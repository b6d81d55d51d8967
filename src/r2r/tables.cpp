#include "r2r/tables.h"

#include "r2r/describe.h"
#include "r2r/fixup.h"

namespace aotscope::r2r {
namespace {

// The row of a damaged cell has its address alone.
Row cell_row(const R2rImage& image, ImportCell cell) {
  const Imports& imports = image.imports();
  Row row;
  row.add("address", imports.address_of(cell))
      .add("section", cell.section)
      .add("index", cell.index);
  image.file().attempt([&] {
    row.add("kind", fixup_kind(imports.signature_of(cell)).name);
    row.add("name", imports.target_of(cell).name);
  });
  return row;
}

void list_sections(const R2rImage& image, const RowSink& sink) {
  const ImageFile& file = image.file();
  for (const Row& row : section_rows(file.header.directory)) sink(row);
  for (size_t i = 0; i < file.components.size() && file.is_composite(); ++i) {
    for (Row& row : section_rows(file.components[i].directory)) {
      sink(row.add("module", image.module_name(image.modules().of_component(i))));
    }
  }
}

void list_functions(const R2rImage& image, const RowSink& sink) {
  const RuntimeFunctions& functions = image.functions();
  for (uint32_t i = 0; i < functions.size(); ++i) {
    Row row;
    row.add("index", i).add("address", functions.start(i));
    image.file().attempt([&] { row.add("size", functions.length(i)); });
    row.add("unwind_data", functions.unwind_data(i));
    if (const std::optional<Method> method = image.method_at(functions.start(i))) {
      const bool is_main = method->address == functions.start(i);
      row.add("kind", is_main ? "main" : i >= functions.hot_count() ? "cold" : "funclet");
      image.file().attempt([&] { row.add("method", image.name_of(*method)); });
    }
    sink(row);
  }
}

void list_imports(const R2rImage& image, const RowSink& sink) {
  const std::span<const ImportSection> sections = image.imports().sections();
  for (uint32_t section = 0; section < sections.size(); ++section) {
    for (ImportCell cell{section}; cell.index < sections[section].count; ++cell.index) {
      sink(cell_row(image, cell));
    }
  }
}

void list_relocations(const R2rImage& image, const RowSink& sink) {
  if (!image.file().pe) return;
  for (const PeFile::BaseRelocation& relocation : image.relocations().all()) {
    Row row;
    row.add("address", relocation.address).add("type", PeRelocations::type_name(relocation.type));
    if (const std::optional<Rva> target = image.relocation_target(relocation.address)) {
      row.add("target", *target);
      if (const Target named = image.target_at(*target)) row.add("name", named.name);
    }
    sink(row);
  }
}

void list_types(const R2rImage& image, const RowSink& sink) {
  const ImageFile& file = image.file();
  for (size_t i = 0; i < file.components.size(); ++i) {
    const uint32_t module = image.modules().of_component(i);
    for (const uint32_t token : available_types(file, file.components[i])) {
      Row row;
      row.add_token("token", token).add("module", image.module_name(module));
      row.add("forwarded", clr::Token::of(token).table == clr::TableId::exported_type);
      file.attempt([&] {
        Text name;
        clr::TypeTree tree;
        clr::Speller(image.modules(), tree, name)
            .type(tree.add_token(module, clr::Token::of(token)));
        row.add("name", name.view());
      });
      sink(row);
    }
  }
}

Row module_row(const Modules& modules, uint32_t module) {
  Row row;
  row.add("index", module).add("assembly", modules.assembly_name(module));
  if (const std::optional<Guid> mvid = modules.recorded_mvid(module)) row.add("mvid", mvid->text());
  return row;
}

void list_manifest(const R2rImage& image, const RowSink& sink) {
  for (uint32_t module = 1; module < image.modules().count(); ++module) {
    if (!image.modules().is_manifest(module)) sink(module_row(image.modules(), module));
  }
}

void list_components(const R2rImage& image, const RowSink& sink) {
  const ImageFile& file = image.file();
  for (size_t i = 0; i < file.components.size() && file.is_composite(); ++i) {
    sink(module_row(image.modules(), image.modules().of_component(i))
             .add("embedded_il", file.components[i].cli_header.rva != 0)
             .add("flags", file.components[i].directory.flag_names()));
  }
}

}  // namespace

std::vector<uint32_t> available_types(const ImageFile& file, const Component& component) {
  std::vector<uint32_t> tokens;
  file.attempt([&] {
    const Bytes section = file.section(component, SectionId::available_types);
    if (section.empty()) return;
    // The low bit says that the type is forwarded to another assembly.
    clr::NativeHashtable(section).for_each([&](Cursor cursor) {
      const uint32_t packed = clr::read_native_unsigned(cursor);
      const auto table = (packed & 1) != 0 ? clr::TableId::exported_type : clr::TableId::type_def;
      tokens.push_back(clr::Token{table, packed >> 1}.value());
    });
  });
  std::ranges::sort(tokens);
  return tokens;
}

std::vector<Table> R2rImage::tables() const {
  const auto of = [this](auto list) {
    return [this, list](const RowSink& sink) { list(*this, sink); };
  };
  const auto fixups = [this](const Method& method, Row& out) {
    std::vector<Row> rows;
    Imports::for_each_fixup(fixups_of(method),
                            [&](ImportCell cell) { rows.push_back(cell_row(*this, cell)); });
    if (!rows.empty()) out.add("fixups", std::move(rows));
  };
  return {
      {"sections", "The sections of the ReadyToRun header", of(list_sections)},
      {"functions", "The runtime functions: main bodies, funclets and cold parts",
       of(list_functions)},
      {"imports", "Each import cell, with its decoded signature", of(list_imports)},
      {"fixups", "The cells that must be filled before each method runs", {}, fixups},
      {"relocs", "Base relocations", of(list_relocations)},
      {"types", "The types that the image makes available", of(list_types)},
      {"inlines", "Which methods were inlined into which", of(list_inlines)},
      {"pgo", "Profile data", of(list_pgo_data)},
      {"manifest", "The assemblies that signatures can name, by index", of(list_manifest)},
      {"components", "The assemblies of a composite image", of(list_components)},
  };
}

}  // namespace aotscope::r2r
