#include "r2r/describe.h"

namespace aotscope::r2r {

std::string_view text_in(Bytes section) {
  return section.chars().substr(0, section.chars().find('\0'));
}

void describe_assembly(const clr::Assembly& assembly, Diagnostics& diagnostics, Row& out) {
  diagnostics.attempt(assembly.input().path, [&] {
    const clr::Metadata& metadata = assembly.metadata();
    if (!metadata.assembly_name().empty()) {
      out.add("assembly", metadata.assembly_name());
      out.add("assembly_version", metadata.version_of({clr::TableId::assembly, 1}));
    }
    out.add("mvid", metadata.mvid().text());
    out.add("il_methods", metadata.row_count(clr::TableId::method_def));
  });
}

Definitions definitions_in(const clr::Assembly& assembly) {
  const clr::Metadata& metadata = assembly.metadata();
  return {clr::Token{clr::TableId::method_def, 1}.value(),
          metadata.row_count(clr::TableId::method_def), metadata.mvid()};
}

void describe_header(const ImageFile& file, Row& out) {
  const Version version = file.header.version;
  if (!version.release().empty()) out.add("runtime", version.release());
  file.attempt([&] {
    const std::string_view compiler = text_in(file.section(SectionId::compiler));
    if (!compiler.empty()) out.add("compiler", compiler);
  });
  out.add("container", file.pe ? "pe" : "macho");
  out.add("flags", file.header.directory.flag_names());
  out.add("gc_info_version", version.gc_info_version());
  if (file.assembly) describe_assembly(*file.assembly, file.environment.diagnostics, out);
}

std::vector<Row> section_rows(const Directory& directory) {
  std::vector<Row> rows;
  for (const Section& section : directory.sections) {
    rows.emplace_back()
        .add("id", static_cast<uint32_t>(section.id))
        .add("name", section_name(section.id))
        .add("address", section.range.address())
        .add("size", section.range.size);
  }
  return rows;
}

}  // namespace aotscope::r2r
