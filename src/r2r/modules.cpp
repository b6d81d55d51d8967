#include "r2r/modules.h"

#include <llvm/ADT/StringRef.h>

namespace aotscope::r2r {

const Modules::Table& Modules::table() const {
  return table_.get([&] {
    Table table;
    if (!file_.is_composite()) {
      table.own_references = file_.assembly->metadata().row_count(clr::TableId::assembly_ref);
    }
    file_.attempt([&] {
      const Bytes manifest = file_.section(SectionId::manifest_metadata);
      if (!manifest.empty()) table.manifest = std::make_unique<clr::Metadata>(manifest);
    });
    table.first_manifest_reference = table.own_references + 1;
    if (file_.header.version >= Version{6, 3})
      table.manifest_index = table.first_manifest_reference++;
    const uint32_t references =
        table.manifest ? table.manifest->row_count(clr::TableId::assembly_ref) : 0;
    table.slots = std::vector<Slot>(table.first_manifest_reference + references);
    for (uint32_t row = 1; row <= references && file_.is_composite(); ++row) {
      if (table.manifest->string(clr::column::assembly_ref_name, row) == core_library_name) {
        table.core_library = table.first_manifest_reference + row - 1;
      }
    }
    return table;
  });
}

const Modules::Slot& Modules::slot(uint32_t module) const {
  if (module >= count()) throw_damaged("a signature names module {}, of {}", module, count());
  return table().slots[module];
}

uint32_t Modules::of_component(size_t component) const {
  return file_.is_composite() ? table().first_manifest_reference + static_cast<uint32_t>(component)
                              : 0;
}

std::string_view Modules::assembly_name(uint32_t module) const {
  slot(module);
  if (module == 0) {
    return file_.is_composite() ? core_library_name : file_.assembly->metadata().assembly_name();
  }
  if (module <= table().own_references) {
    return file_.assembly->metadata().string(clr::column::assembly_ref_name, module);
  }
  if (is_manifest(module)) return "<manifest>";
  return table().manifest->string(clr::column::assembly_ref_name,
                                  module - table().first_manifest_reference + 1);
}

std::string_view Modules::file_name(uint32_t module) const {
  if (is_manifest(module)) return aotscope::file_name(file_.input.path);
  return slot(module).file_name.get([&] {
    return module == 0 && !file_.is_composite()
               ? std::string(file_.assembly->metadata().module_name())
               : format("{}.dll", assembly_name(module));
  });
}

std::optional<Guid> Modules::recorded_mvid(uint32_t module) const {
  if (module < table().first_manifest_reference) return std::nullopt;
  const Bytes mvids = file_.section(SectionId::manifest_mvids);
  const uint64_t at = uint64_t{module - table().first_manifest_reference} * sizeof(Guid);
  if (!mvids.has(at, sizeof(Guid)) || mvids.read<Guid>(at) == Guid{}) return std::nullopt;
  return mvids.read<Guid>(at);
}

const Modules::Loaded& Modules::loaded(uint32_t module) const {
  return slot(module).loaded.get([&] { return load(module); });
}

const clr::Metadata* Modules::metadata(uint32_t module) const { return loaded(module).metadata; }

const IlSymbols* Modules::symbols(uint32_t module) const { return loaded(module).symbols.get(); }

Modules::Loaded Modules::load(uint32_t module) const {
  if (is_manifest(module)) return {.metadata = table().manifest.get()};
  Loaded loaded;
  const size_t component = module - of_component(0);
  if (file_.is_composite() && component < file_.components.size() &&
      file_.components[component].cli_header.rva != 0) {
    const auto header =
        clr::CliHeader::read(file_.memory(), file_.components[component].cli_header);
    loaded.embedded = std::make_unique<clr::Metadata>(header.metadata_bytes(file_.memory()));
    loaded.metadata = loaded.embedded.get();
    return loaded;
  }
  loaded.assembly = module == 0 && !file_.is_composite()
                        ? file_.assembly
                        : find_assembly(assembly_name(module), recorded_mvid(module));
  if (loaded.assembly) {
    loaded.metadata = &loaded.assembly->metadata();
    loaded.symbols = std::make_unique<IlSymbols>(loaded.assembly->input().path,
                                                 loaded.assembly->pe(), file_.environment);
  }
  return loaded;
}

std::shared_ptr<const clr::Assembly> Modules::find_assembly(std::string_view name,
                                                            std::optional<Guid> mvid) const {
  const auto mismatch = [&](const Input& candidate) -> std::optional<std::string> {
    const clr::Assembly assembly(candidate);
    const clr::Metadata& found = assembly.metadata();
    if (!llvm::StringRef(found.assembly_name()).equals_insensitive(name)) {
      return format("it is the assembly {}", found.assembly_name());
    }
    if (mvid && found.mvid() != *mvid) {
      return format("it is of another build (MVID {}, not {})", found.mvid().text(), mvid->text());
    }
    return std::nullopt;
  };
  std::optional<Input> input =
      file_.environment.resolver.find({.needed_by = file_.input.path,
                                       .purpose = "its types and methods are shown as tokens",
                                       .names = {format("{}.dll", name), format("{}.exe", name)},
                                       .mismatch = mismatch});
  return input ? std::make_shared<clr::Assembly>(std::move(*input)) : nullptr;
}

}  // namespace aotscope::r2r
