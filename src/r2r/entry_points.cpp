#include "r2r/entry_points.h"

#include "base/limits.h"
#include "clr/native_format.h"
#include "r2r/fixup.h"
#include "r2r/member_signature.h"

namespace aotscope::r2r {

EntryPoints::EntryPoints(const ImageFile& file, const Modules& modules,
                         const RuntimeFunctions& functions,
                         const std::function<const Imports&()>& imports)
    : file_(file),
      modules_(modules),
      functions_(functions),
      entries_(functions.hot_count(), &arena_) {
  for (uint32_t function = 0; function < entries_.size(); ++function) {
    entries_[function].function = function;
  }
  for (size_t component = 0; component < file.components.size(); ++component) {
    file.attempt([&] { read_definitions(component); });
  }
  std::vector<EntryPoint> async_methods;
  file.attempt([&] { read_instances(async_methods); });
  for (const EntryPoint& method : async_methods) {
    file.attempt([&] { add_resumption_stubs(method, imports()); });
  }
}

void EntryPoints::read_definitions(size_t component) {
  const Bytes section = file_.section(file_.components[component], SectionId::method_entry_points);
  if (section.empty()) return;
  const clr::NativeArray array(section);
  const uint32_t module = modules_.of_component(component);
  const auto add_definition = [&](uint32_t index, Cursor cursor) {
    file_.attempt([&] {
      EntryPoint entry{.module = module,
                       .token = clr::Token{clr::TableId::method_def, index + 1}.value(),
                       .kind = EntryPoint::Kind::definition};
      read_location(cursor, entry);
      add(entry);
    });
  };
  for (uint32_t block = 0; block < array.block_count() && !is_overfull(); ++block) {
    file_.attempt([&] { array.for_each_in_block(block, add_definition); });
  }
}

void EntryPoints::read_instances(std::vector<EntryPoint>& async_methods) {
  instances_ = file_.section(SectionId::instance_entry_points);
  if (instances_.empty()) return;
  const uint32_t default_module = modules_.default_module();
  clr::TypeTree tree;
  clr::NativeHashtable(instances_).for_each_as_stored([&](Cursor cursor) {
    file_.attempt([&] {
      EntryPoint entry{.signature = static_cast<uint32_t>(cursor.position()),
                       .kind = EntryPoint::Kind::instance};
      tree.clear();
      const auto signature = MethodSignature::read_key(cursor, default_module, tree);
      entry.module = signature.method.module;
      entry.token = signature.method.token.value();
      read_location(cursor, entry);
      add(entry);
      if (signature.has(MethodSignature::async_variant)) async_methods.push_back(entry);
    });
  });
}

void EntryPoints::add_resumption_stubs(const EntryPoint& method, const Imports& imports) {
  Imports::for_each_fixup(
      fixups_of(method, functions_.length(method.function)), [&](ImportCell cell) {
        const std::optional<uint32_t> stored = resumption_stub_in(imports.signature_of(cell));
        if (!stored) return;
        const Rva address = file_.code_address(*stored);
        const std::optional<uint32_t> function = functions_.last_from(address);
        if (!function || *function >= functions_.hot_count() ||
            functions_.start(*function) != address) {
          throw_damaged("no runtime function starts at the resumption stub {:#x}", address.value);
        }
        if (entries_[*function].kind != EntryPoint::Kind::none) return;
        add({*function, method.module, method.token, method.signature, 0, 0,
             EntryPoint::Kind::resumption_stub});
      });
}

// The function's index, above a bit that says whether fixups follow. If they do, one more bit says
// that a distance back to another method's identical list stands in their place.
void EntryPoints::read_location(Cursor& cursor, EntryPoint& entry) const {
  const uint32_t packed = clr::read_native_unsigned(cursor);
  const bool has_fixups = (packed & 1) != 0;
  entry.function = packed >> (has_fixups ? 2 : 1);
  if (entry.function >= functions_.hot_count())
    cursor.fail("an entry point has no runtime function");
  if (!has_fixups) return;
  entry.fixups = static_cast<uint32_t>(cursor.position());
  if ((packed & 2) != 0) entry.fixups -= clr::read_native_unsigned(cursor);
}

void EntryPoints::add(const EntryPoint& entry) {
  ++count_;
  if (entries_[entry.function].kind == EntryPoint::Kind::none) {
    entries_[entry.function] = entry;
    return;
  }
  const auto id = static_cast<uint32_t>(entries_.size());
  entries_.push_back(entry);
  entries_[id].next_sharer = std::exchange(entries_[entry.function].next_sharer, id);
  if (is_overfull()) throw_damaged("there are more entry points than the file has room for");
}

Bytes EntryPoints::fixups_of(const EntryPoint& entry, uint32_t code_length) const {
  if (entry.fixups == 0) return {};
  const Bytes table = entry.kind == EntryPoint::Kind::instance
                          ? instances_
                          : file_.section(file_.components[entry.module - modules_.of_component(0)],
                                          SectionId::method_entry_points);
  table.require(entry.fixups, 1);
  return table.clipped(entry.fixups, Limits::method_table_bytes(code_length));
}

}  // namespace aotscope::r2r
