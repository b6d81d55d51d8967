// What a NativeAotImage gives `info`, `dump` and `verify`.

#include "base/escape.h"
#include "image/code_map.h"
#include "nativeaot/image.h"
#include "nativeaot/method_record.h"

namespace aotscope::nativeaot {
namespace {

void section_rows(const Module& module, const RowSink& sink) {
  for (const auto& [id, region] : module.header().sections()) {
    sink(Row()
             .add("id", static_cast<uint32_t>(id))
             .add("address", region.address)
             .add("size", region.size)
             .add("name", section_name(id)));
  }
}

std::string_view kind_name(const MethodTable& table) {
  using Element = MethodTable::Element;
  if (table.kind() == MethodTable::Kind::generic_definition) return "generic";
  if (table.element() < Element::class_type) return "struct";
  if (table.element() == Element::interface) return "interface";
  if (table.element() < Element::array) return "class";
  return table.element() <= Element::vector ? "array" : "pointer";
}

Row type_row(const Types& types, Rva address) {
  const MethodTable table = types.at(address);
  const std::string_view kind = kind_name(table);
  Row row;
  row.add("address", address).add("kind", kind);
  // For the other kinds, that field means something else.
  const bool has_objects = kind == "class" || kind == "struct" || kind == "array";
  if (has_objects) row.add("base_size", table.base_size);
  Text name;
  types.spell(address, clr::TypeStyle::qualified, name);
  return row.add("slots", table.slot_count)
      .add("interfaces", table.interface_count)
      .add("name", name.view());
}

}  // namespace

void NativeAotImage::describe(Row& out) const {
  const ModuleHeader& header = module_->header();
  if (header.major_version() == module_->release().header_major) {
    out.add("runtime", format(".NET {}", module_->release().dotnet));
  }
  out.add("container", executable_->container_name())
      .add("module_header", header.address())
      .add("gc_info_version", module_->release().gc_info_version)
      // The map starts with a count, even if it is empty.
      .add("stack_trace_names", header.section(SectionId::stack_trace_map).size > 4)
      .add("line_numbers", header.section(SectionId::line_documents).size > 0)
      .add("dehydrated", header.section(SectionId::dehydrated_data).size > 0);
}

std::vector<Table> NativeAotImage::tables() const {
  using Entry = DataNames::Entry;
  using Kind = DataNames::Kind;
  const auto rows_of = [this](auto wanted, auto make_row) {
    return [this, wanted, make_row](const RowSink& sink) {
      for (const Entry& entry : data_names().entries()) {
        if (!wanted(entry.kind)) continue;
        environment_.diagnostics.attempt(input_.path, [&] { sink(make_row(entry)); });
      }
    };
  };
  const auto string_row = [this](const Entry& entry) {
    return Row().add("address", entry.address).add("text", to_utf8(data_names().utf16_of(entry)));
  };
  const auto named_row = [this](const Entry& entry) {
    const Target target = data_names().target_at(entry.address);
    return Row().add("address", entry.address).add("name", target.name);
  };
  return {
      {"sections", "the sections that the module header lists",
       [this](const RowSink& sink) { section_rows(*module_, sink); }},
      {"types", "every MethodTable",
       rows_of([](Kind kind) { return kind == Kind::type; },
               [this](const Entry& entry) { return type_row(types_, entry.address); })},
      {"strings", "string literals, and other strings made at compile time",
       rows_of([](Kind kind) { return kind == Kind::string; }, string_row)},
      {"data", "other frozen objects, statics and interface dispatch cells",
       rows_of([](Kind kind) { return kind != Kind::type && kind != Kind::string; }, named_row)},
      {"imports", "functions and data of other libraries", [this](const RowSink& sink) {
         for (const Fixup& fixup : executable_->fixups()) {
           if (!fixup.import.empty())
             sink(Row().add("address", fixup.field).add("name", fixup.import));
         }
       }}};
}

void NativeAotImage::check_tables(const FaultSink& report) const {
  const auto method_around = [&](Rva address) {
    const uint32_t index = code_map().find(address);
    return index != CodeMap::no_method ? &methods()[index] : nullptr;
  };
  fragments_.for_each([&](const Fragment& fragment) {
    environment_.diagnostics.attempt(input_.path, [&] {
      if (MethodRecord(*executable_, fragment.record).is_body()) return;
      const Method* method = method_around(fragment.start);
      if (method == nullptr) {
        report("funclet-owner", fragment.start, "the funclet lies in no method");
      } else if (!MethodRecord(*executable_, Rva(method->id)).has_clauses()) {
        report("funclet-owner", fragment.start, "the funclet's method has no exception clauses");
      }
    });
  });
  for (const MethodNames::Traced& entry : method_names_.traced()) {
    const Method* method = method_around(entry.address);
    if (method == nullptr || method->address != entry.address) {
      report("name-target", entry.address,
             "the stack trace map names a place where no method starts");
    }
  }
}

}  // namespace aotscope::nativeaot
