#include "r2r/r2r_image.h"

#include "base/escape.h"
#include "base/limits.h"
#include "debuginfo/native_symbols.h"
#include "r2r/describe.h"
#include "r2r/member_signature.h"

namespace aotscope::r2r {
namespace {

Identity identity_of(const ImageFile& file) {
  return {.path = file.input.path,
          .kind = file.is_composite() ? "r2r-composite" : "r2r",
          .cpu = file.platform.cpu,
          .os = file.platform.os,
          .format_version = file.header.version.text(),
          .bytecode = Bytecode::il,
          .preferred_base = file.pe ? file.pe->image_base() : file.macho->image_base()};
}

}  // namespace

R2rImage::R2rImage(ImageFile file)
    : Image(identity_of(file)),
      file_(std::move(file)),
      modules_(file_),
      source_map_(*this, [this](uint32_t module) { return modules_.symbols(module); }) {}

const RuntimeFunctions& R2rImage::functions() const {
  return functions_.get([&] { return RuntimeFunctions(file_); });
}

const Imports& R2rImage::imports() const {
  return imports_.get([&] { return Imports(file_, modules_); });
}

const EntryPoints& R2rImage::entries() const {
  return entries_.get([&] {
    return EntryPoints(file_, modules_, functions(), [&]() -> const Imports& { return imports(); });
  });
}

const ExceptionTable& R2rImage::exceptions() const {
  return exceptions_.get([&] { return ExceptionTable(file_, functions()); });
}

const PeRelocations& R2rImage::relocations() const {
  return relocations_.get([&] {
    std::vector<PeFile::BaseRelocation> readable;
    file_.attempt([&] { file_.pe->read_base_relocations(readable); });
    return PeRelocations(*file_.pe, std::move(readable));
  });
}

Bytes R2rImage::fixups_of(const Method& method) const {
  return entries().fixups_of(entries()[method.id], method.code_length());
}

void R2rImage::describe(Row& out) const {
  describe_header(file_, out);
  if (file_.is_composite()) out.add("components", file_.components.size());
  file_.attempt([&] { out.add("runtime_functions", functions().size()); });
  file_.attempt([&] { out.add("import_cells", imports().cell_count()); });
  out.add("sections", section_rows(file_.header.directory));
}

BuildIds R2rImage::build_ids() const {
  if (!file_.pe) return build_ids_of(file_.macho.get());
  BuildIds ids = build_ids_of(file_.pe.get());
  for (const PeFile::DebugEntry& entry : file_.pe->debug_entries()) {
    if (entry.type != PeFile::DebugEntry::perf_map || !entry.data.chars().starts_with("R2RM"))
      continue;
    ids.perf_map_signature = to_hex(entry.data.slice(4, 16).span());
  }
  return ids;
}

std::optional<Method> R2rImage::method_at(Rva address) const {
  // Listing the methods costs about as much as this many searches.
  constexpr uint32_t most_searches = 4096;
  if (methods_are_listed() || searches_.fetch_add(1, std::memory_order_relaxed) >= most_searches) {
    return Image::method_at(address);
  }
  const std::optional<Method> found = bodies().find(address);
  // A search of a damaged table can miss a sound method.
  const bool is_sure = found || functions_are_sorted_.get([&] { return functions().is_sorted(); });
  return is_sure ? found : Image::method_at(address);
}

void R2rImage::spell_name(const Method& method, Text& out) const {
  const EntryPoint& entry = entries()[method.id];
  if (entry.kind == EntryPoint::Kind::none) {
    spell_nameless(method, out);
    return;
  }
  clr::TypeTree tree;
  clr::Speller speller(modules_, tree, out);
  if (entry.kind == EntryPoint::Kind::definition) {
    speller.method({entry.module, clr::Token::of(entry.token)});
    return;
  }
  Cursor cursor = entries().signature_of(entry);
  MethodSignature::read_key(cursor, modules_.default_module(), tree).spell(speller, out);
  if (entry.kind == EntryPoint::Kind::resumption_stub) out << " [resume]";
}

std::string_view R2rImage::module_name(uint32_t module) const {
  std::string_view name = Image::module_name(module);
  file_.attempt([&] { name = modules_.file_name(module); });
  return name;
}

Definitions R2rImage::definitions() const {
  return file_.is_composite() ? Definitions() : definitions_in(*file_.assembly);
}

void R2rImage::spell_definition(uint32_t token, Text& out) const {
  if (!file_.is_composite()) clr::spell_method_definition(file_.assembly->metadata(), token, out);
}

const std::vector<FunctionPart>& R2rImage::parts_of(const Method& method) const {
  thread_local std::vector<FunctionPart> parts;
  bodies().parts_of(method, parts);
  return parts;
}

void R2rImage::layout(const Method& method, MethodLayout& out) const {
  read_layout(*this, file_.gc_format(), parts_of(method), out);
}

bool R2rImage::unwind_table(const Method& method, UnwindTable& out) const {
  read_unwind_table(*this, file_.gc_format(), parts_of(method), out);
  return true;
}

bool R2rImage::gc_map(const Method& method, GcMap& out) const {
  const Bytes info = functions().gc_info(entries()[method.id].function);
  clr::decode_gc_info(info.clipped(0, Limits::gc_info_bytes(method.code_length())),
                      file_.gc_format(), out);
  return true;
}

void R2rImage::clauses(const Method& method, std::vector<Clause>& out) const {
  exceptions().read(entries()[method.id].function, method, modules_, out);
}

std::optional<clr::DebugInfo> R2rImage::debug_info(const Method& method) const {
  const clr::NativeArray& array = debug_infos_.get([&] {
    const Bytes section = file_.section(SectionId::debug_info);
    return section.empty() ? clr::NativeArray() : clr::NativeArray(section);
  });
  std::optional<Cursor> cursor = array.find(entries()[method.id].function);
  if (!cursor) return std::nullopt;
  // Methods with the same debug info share it: this is the distance back to it, or 0.
  const uint64_t element = cursor->position();
  if (const uint32_t distance = clr::read_native_unsigned(*cursor))
    cursor->seek(element - distance);
  return clr::DebugInfo(cursor->rest().clipped(0, Limits::method_table_bytes(method.code_length())),
                        file_.header.version.major_part);
}

void R2rImage::bounds(const Method& method, std::vector<Bound>& out) const {
  out.clear();
  if (const std::optional<clr::DebugInfo> info = debug_info(method)) info->read_bounds(out);
}

void R2rImage::unnamed_variables(const Method& method, std::vector<Variable>& out) const {
  out.clear();
  if (const std::optional<clr::DebugInfo> info = debug_info(method))
    info->read_variables(cpu(), out);
}

void R2rImage::variables(const Method& method, std::vector<Variable>& out) const {
  unnamed_variables(method, out);
  const EntryPoint& entry = entries()[method.id];
  const bool has_own_signature =
      entry.kind == EntryPoint::Kind::definition || entry.kind == EntryPoint::Kind::instance;
  const clr::Metadata* metadata = has_own_signature ? modules_.metadata(entry.module) : nullptr;
  if (metadata == nullptr) {
    for (Variable& variable : out) {
      if (variable.kind == Variable::Kind::hidden) continue;
      variable.kind = Variable::Kind::unknown;
      variable.name = format("var{}", variable.index);
    }
    return;
  }
  if (out.empty()) return;
  clr::name_variables(*metadata, entry.token, out);

  const IlSymbols* symbols = modules_.symbols(entry.module);
  if (symbols == nullptr || !method.token ||
      std::ranges::find(out, Variable::Kind::local, &Variable::kind) == out.end()) {
    return;
  }
  thread_local std::vector<Bound> method_bounds;
  bounds(method, method_bounds);
  symbols->name_locals(*method.token, method_bounds, out);
}

Target R2rImage::target_at(Rva address) const {
  Target target;
  file_.attempt([&] {
    const std::optional<ImportCell> cell = imports().cell_at(address);
    target = cell ? imports().target_of(*cell) : method_target(address);
  });
  return target;
}

Target R2rImage::method_target(Rva address) const {
  const std::optional<uint32_t> function = functions().last_from(address);
  if (!function || functions().start(*function) != address) return {};
  const std::optional<Method> method = method_at(address);
  if (!method || method->address != address) return {};
  const NameCache& names = method_names_.get([&] { return NameCache(functions().size()); });
  return {Target::Kind::method,
          names.get(method->id, [&](Text& out) { spell_name(*method, out); })};
}

std::optional<Rva> R2rImage::relocation_target(Rva field) const {
  if (!file_.pe) return file_.macho->pointer_at(field);
  return relocations().target_of(field);
}

}  // namespace aotscope::r2r
