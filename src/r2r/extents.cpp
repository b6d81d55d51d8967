// What the bytes of an assembly or a ReadyToRun image are for. Most lie outside the sections that
// the header lists, in one PE section: IL bodies, unwind data, GC info, clauses and fixup
// signatures are found only by following each pointer to them.

#include "image/extents.h"

#include <set>

#include "image/code_map.h"
#include "r2r/il_image.h"
#include "r2r/r2r_image.h"

namespace aotscope::r2r {
namespace {

using clr::TableId;
using enum ExtentKind;

constexpr clr::Column method_rva{TableId::method_def, 0};
constexpr clr::Column field_signature{TableId::field, 2};
constexpr clr::Column field_data_rva{TableId::field_rva, 0};
constexpr clr::Column field_data_field{TableId::field_rva, 1};
constexpr clr::Column layout_size{TableId::class_layout, 1};
constexpr clr::Column layout_type{TableId::class_layout, 2};

Bytes bytes_of(const AddressSpace& memory, DataDirectory range) {
  return memory.try_from(range.address()).clipped(0, range.size);
}

// ECMA-335 II.25.4: a tiny or a fat header, the code, and after a fat one perhaps the clauses.
uint64_t il_body_size(Bytes body) {
  enum : uint8_t { tiny = 2, more_after_code = 8, fat_clauses = 0x40 };
  const uint8_t flags = body.u8(0);
  if (flags % 4 == tiny) return 1 + flags / 4;
  const uint64_t size = uint64_t{4} * (body.u8(1) >> 4) + body.u32(4);
  if ((flags & more_after_code) == 0) return size;
  const uint32_t clauses = body.u32(align_up(size, 4));
  return align_up(size, 4) + (clauses >> 8 & ((clauses & fat_clauses) != 0 ? 0xffffff : 0xff));
}

// A field with data in the file is a number, or a struct with a stated size. 0 if it is neither.
uint32_t field_data_size(const clr::Metadata& metadata, uint32_t field) {
  constexpr uint8_t number_sizes[] = {0, 0, 1, 2, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  constexpr uint8_t value_type = 0x11;
  Cursor signature(metadata.blob(field_signature, field), 1);
  const uint8_t element = signature.u8();
  if (element != value_type) return element < std::size(number_sizes) ? number_sizes[element] : 0;
  const clr::Token type =
      clr::decode_coded_index(clr::CodedIndex::type_def_or_ref, clr::read_compressed(signature));
  const clr::RowRange rows = metadata.equal_rows(layout_type, type.row);
  if (type.table != TableId::type_def || rows.first == rows.end) return 0;
  return metadata.cell(layout_size, rows.first);
}

void add_namespaces(const clr::Metadata& metadata, FileExtents& out) {
  std::set<std::string_view> names;
  for (uint32_t row = 1; row <= metadata.row_count(TableId::type_def); ++row)
    names.insert(metadata.string(clr::column::type_namespace, row));
  out.namespaces.insert(out.namespaces.end(), names.begin(), names.end());
}

void add_assembly(const clr::Assembly& assembly, FileExtents& out) {
  constexpr uint64_t resources_at = 24;
  constexpr uint64_t strong_name_at = 32;
  const AddressSpace& memory = assembly.pe().memory();
  const Bytes header = assembly.pe().directory_bytes(PeFile::Directory::cli_header, "CLI header");
  out.add(assembly.cli_header().metadata_bytes(memory), metadata, "metadata");
  out.add(bytes_of(memory, header.read<DataDirectory>(resources_at)), resources,
          "managed resources");
  out.add(bytes_of(memory, header.read<DataDirectory>(strong_name_at)), headers, "strong name");

  const clr::Metadata& tables = assembly.metadata();
  for (uint32_t row = 1; row <= tables.row_count(TableId::method_def); ++row) {
    const Bytes body = memory.try_from(Rva(tables.cell(method_rva, row))).named("IL body");
    if (body.empty()) continue;
    out.add(body.clipped(0, il_body_size(body)), bytecode, "IL",
            {.definition = clr::Token{TableId::method_def, row}.value()});
  }
  for (uint32_t row = 1; row <= tables.row_count(TableId::field_rva); ++row) {
    const uint32_t size = field_data_size(tables, tables.cell(field_data_field, row));
    out.add(bytes_of(memory, {tables.cell(field_data_rva, row), size}), data, "static field data");
  }
  add_namespaces(tables, out);
}

constexpr auto thunks_section = static_cast<SectionId>(106);

ExtentKind kind_of(SectionId id) {
  using enum SectionId;
  constexpr std::pair<SectionId, ExtentKind> kinds[] = {{compiler, headers},
                                                        {components, headers},
                                                        {owner_composite, headers},
                                                        {imports, fixups},
                                                        {thunks_section, fixups},
                                                        {runtime_functions, unwind},
                                                        {exception_info, unwind},
                                                        {hot_cold_map, unwind},
                                                        {debug_info, ExtentKind::debug_info},
                                                        {manifest_metadata, metadata},
                                                        {manifest_mvids, metadata},
                                                        {pgo_data, data}};
  for (const auto& [known, kind] : kinds) {
    if (known == id) return kind;
  }
  return section_name(id) == "unknown" ? unexplained : lookup_tables;
}

void add_sections(const ImageFile& file, const Directory& directory, ExtentOwner owner,
                  FileExtents& out) {
  for (const Section& section : directory.sections) {
    out.add(bytes_of(file.memory(), section.range), kind_of(section.id), section_name(section.id),
            owner);
  }
}

void add_header(const ImageFile& file, FileExtents& out) {
  add_sections(file, file.header.directory, {}, out);
  if (!file.assembly) return;
  out.add(bytes_of(file.memory(), file.assembly->cli_header().native_header), headers,
          "ReadyToRun header");
}

ExtentOwner owner_at(const Image& image, Rva code) {
  return {.method = image.code_map().find(code)};
}

void add_functions(const R2rImage& image, FileExtents& out) {
  const ImageFile& file = image.file();
  const RuntimeFunctions& functions = image.functions();
  const clr::GcInfoFormat format = file.gc_format();
  for (uint32_t function = 0; function < functions.size(); ++function) {
    const ExtentOwner owner = owner_at(image, functions.start(function));
    file.attempt([&] {
      const Bytes codes = file.memory().from(functions.unwind_data(function), "unwind info");
      const UnwindHeader header = read_unwind_header(codes, format);
      const uint32_t size = header.gc_info_offset - (header.chained ? 4 : 0);
      out.add(codes.clipped(0, size), unwind, "unwind codes", owner);
      if (function < functions.hot_count() &&
          image.entries()[function].kind != EntryPoint::Kind::none)
        out.add_start(codes.from(size), gc_info, "GC info", owner);
    });
  }
}

void add_clauses(const R2rImage& image, FileExtents& out) {
  const ImageFile& file = image.file();
  const Bytes rows = file.section(SectionId::exception_info);
  for (uint64_t at = 0; rows.has(at, 16); at += 8) {
    const uint32_t start = rows.u32(at + 4);
    if (rows.u32(at + 12) < start) rows.fail(at, "the clauses end before they start");
    out.add(bytes_of(file.memory(), {start, rows.u32(at + 12) - start}), unwind,
            "exception clauses", owner_at(image, file.code_address(rows.u32(at))));
  }
}

void add_debug_infos(const R2rImage& image, FileExtents& out) {
  const Bytes section = image.file().section(SectionId::debug_info);
  if (section.empty()) return;
  const clr::NativeArray array(section);
  const RuntimeFunctions& functions = image.functions();
  for (uint32_t block = 0; block < std::min(array.block_count(), functions.size()); ++block) {
    array.for_each_in_block(block, [&](uint32_t function, Cursor entry) {
      if (function >= functions.size()) return;
      out.add_start(entry.rest(), debug_info, section_name(SectionId::debug_info),
                    owner_at(image, functions.start(function)));
    });
  }
}

// Which arguments of each cell's callee are references. Offsets lead to every 1,024th map, and each
// map ends with a byte under 0x80.
Bytes argument_maps(Bytes maps, uint32_t cells) {
  constexpr uint32_t stride = 1024;
  Cursor cursor(maps, maps.u32(uint64_t{4} * ((cells - 1) / stride)));
  for (uint32_t left = (cells - 1) % stride + 1; left > 0;) left -= cursor.u8() < 0x80 ? 1 : 0;
  return maps.slice(0, cursor.position());
}

void add_imports(const R2rImage& image, FileExtents& out) {
  constexpr uint64_t row_size = 20;
  constexpr uint64_t maps_at = 16;
  const ImageFile& file = image.file();
  const AddressSpace& memory = file.memory();
  const Bytes rows = file.section(SectionId::imports);
  const bool thunks_are_listed = !file.section(thunks_section).empty();
  uint64_t row = 0;
  for (const ImportSection& section : image.imports().sections()) {
    const Bytes cells = bytes_of(memory, rows.read<DataDirectory>(row));
    const Rva maps(rows.u32(row + maps_at));
    row += row_size;
    out.add(cells, fixups, "import cells");
    out.add(section.signatures, fixups, "import cells");
    for (uint64_t cell = 0; cell < section.count; ++cell) {
      out.add_start(memory.try_from(Rva(section.signatures.u32(4 * cell))), fixups,
                    "fixup signatures");
      if (thunks_are_listed) continue;
      // Until it is filled, a cell that code calls through points to a thunk.
      if (const auto thunk = image.relocation_target(section.start + cell * section.cell_size))
        out.add_start(memory.try_from(*thunk), fixups, section_name(thunks_section));
    }
    if (maps && section.count > 0)
      out.add(argument_maps(memory.from(maps, "argument maps"), section.count), gc_info,
              "argument maps");
  }
}

void add_components(const R2rImage& image, FileExtents& out) {
  const ImageFile& file = image.file();
  for (size_t index = 0; index < file.components.size(); ++index) {
    const Component& component = file.components[index];
    const ExtentOwner owner{.module = image.modules().of_component(index)};
    add_sections(file, component.directory, owner, out);
    if (component.cli_header.rva != 0) {
      const auto header = clr::CliHeader::read(file.memory(), component.cli_header);
      out.add(header.metadata_bytes(file.memory()), metadata, "metadata", owner);
    }
  }
}

}  // namespace

void R2rImage::list_extents(FileExtents& out) const {
  out.file = file_.input.bytes;
  if (file_.macho && file_.macho->is_object()) out.file = file_.macho->linked_copy();
  for (const auto add : {add_functions, add_clauses, add_debug_infos, add_imports})
    file_.attempt([&] { add(*this, out); });
  file_.attempt([&] {
    file_.is_composite() ? add_components(*this, out) : add_assembly(*file_.assembly, out);
  });
  add_header(file_, out);
  file_.attempt([&] {
    file_.pe ? add_container_extents(*file_.pe, out) : add_container_extents(*file_.macho, out);
  });
  // Instances of other assemblies' generics may be compiled into this image.
  file_.attempt([&] {
    std::set<uint32_t> modules;
    for (const Method& method : methods()) modules.insert(method.module);
    for (const uint32_t module : modules) {
      if (const clr::Metadata* tables = modules_.metadata(module)) add_namespaces(*tables, out);
    }
  });
}

void IlImage::list_extents(FileExtents& out) const {
  out.file = assembly_->input().bytes;
  environment_.diagnostics.attempt(identity().path, [&] { add_assembly(*assembly_, out); });
  if (component_) add_header(*component_, out);
  environment_.diagnostics.attempt(identity().path,
                                   [&] { add_container_extents(assembly_->pe(), out); });
}

}  // namespace aotscope::r2r
