#include "art/oat_image.h"
#include "dex/code.h"
#include "dex/spelling.h"

// What `info`, `dump` and `verify` get from an OAT file's own tables.

namespace aotscope::art {
namespace {

void add_header_fields(const OatFile& oat, Row& out) {
  out.add("read_as", format("{:03}", oat.version().number))
      .add("android", oat.version().android)
      .add("checksum", Hex{oat.checksum()})
      .add("cpu_features", Hex{oat.cpu_features()})
      .add("header_address", oat.address())
      .add("code_address", oat.code_start())
      .add("code_size", oat.code().size());
}

void header_rows(const OatImage& image, const RowSink& sink) {
  const OatFile& oat = image.oat();
  Row row;
  row.add("version", image.identity().format_version).add("arch", image.cpu().name);
  add_header_fields(oat, row);
  row.add("dex_files", oat.records().size());
  for (const auto& [name, offset] : oat.trampolines()) row.add(name, oat.code_address(offset));
  sink(row);
}

void setting_rows(const OatImage& image, const RowSink& sink) {
  for (const auto& [key, value] : image.oat().settings()) {
    sink(Row().add("key", key).add("value", value));
  }
}

void dex_rows(const OatImage& image, const RowSink& sink) {
  uint32_t index = 0;
  for (const DexRecord& record : image.oat().records()) {
    Row row;
    row.add("location", record.location).add("checksum", Hex{record.checksum});
    if (const FoundDex* dex = image.dex_files().find(index++)) {
      describe_dex(dex->file, row);
      row.add("found_in", dex->input.path);
    }
    sink(row);
  }
}

void class_rows(const OatImage& image, const RowSink& sink) {
  image.for_each_class([&](uint32_t dex_file, uint32_t index, const OatClass& entry) {
    const FoundDex* dex = image.dex_files().find(dex_file);
    const size_t methods = dex != nullptr ? dex->file.methods_of(index).size() : SIZE_MAX;
    uint32_t compiled = 0;
    entry.for_each_method([&](uint32_t position, uint32_t offset) {
      if (position >= methods) return;
      const Rva address = image.oat().code_address(offset);
      if (read_method_header(image.oat(), address).code_size > 0) ++compiled;
    });
    Row row;
    row.add("module", image.module_name(dex_file))
        .add("index", index)
        .add("status", image.oat().version().class_status_name(entry.status))
        .add("compiled_methods", compiled);
    if (dex != nullptr) {
      Text name;
      dex::spell_type(dex->file, dex->file.type_of_class(index), name);
      row.add("methods", methods).add("name", name.view());
    }
    sink(row);
  });
}

void bss_rows(const OatImage& image, const RowSink& sink) {
  constexpr std::array kinds = {"method", "type", "string", "method_type"};
  for (const BssSlots::Slot& slot : image.bss_slots().slots()) {
    image.environment().diagnostics.attempt(image.identity().path, [&] {
      sink(Row()
               .add("address", slot.address)
               .add("kind", kinds.at(static_cast<size_t>(slot.kind)))
               .add("index", slot.index)
               .add("name", image.bss_slots().target_at(slot.address).name));
    });
  }
}

void check_classes(const OatImage& image, const FaultSink& report) {
  const OatFile& oat = image.oat();
  image.for_each_class([&](uint32_t dex_file, uint32_t index, const OatClass& entry) {
    const FoundDex* dex = image.dex_files().find(dex_file);
    if (dex == nullptr) return;
    if (const uint32_t count = oat.records()[dex_file].class_count();
        index == 0 && count != dex->file.class_count()) {
      report("class-count", oat.address(),
             format("{} has {} classes, but its record has {}", image.module_name(dex_file),
                    dex->file.class_count(), count));
    }
    entry.for_each_method([&](uint32_t position, uint32_t offset) {
      if (position < dex->file.methods_of(index).size() || entry.open_ended) return;
      report("method-owner", oat.code_address(offset), "the dex class has no method for this code");
    });
  });
}

void check_dex_pcs(const OatImage& image, const Method& method, const FaultSink& report) {
  const dex::DexFile& file = image.dex_files().find(method.module)->file;
  const StackMaps& maps = image.places_of(method).maps;
  for (const StackMaps::Entry& map : maps.entries) {
    const auto is_outside = [&](uint32_t index, uint32_t pc) {
      const std::optional<dex::Code> code = dex::Code::of(file, index);
      return code && pc != no_value && pc >= code->length();
    };
    bool is_wrong = is_outside(*method.token, map.dex_pc);
    for (const InlinedMethod& frame : maps.inlined_at(map)) {
      if (frame.dex_file != no_value || frame.is_char_at()) continue;
      is_wrong |= frame.method >= file.method_count() || is_outside(frame.method, frame.dex_pc);
    }
    if (!is_wrong) continue;
    report("dex-pc", method.address + map.offset, "a stack map points outside the bytecode");
    return;
  }
}

}  // namespace

void describe_dex(const dex::DexFile& file, Row& out) {
  out.add("format", format("{} {}", file.is_compact() ? "cdex" : "dex", file.version()))
      .add("classes", file.class_count())
      .add("method_ids", file.method_count());
}

void OatImage::describe(Row& out) const {
  add_header_fields(oat_, out);
  constexpr std::pair<std::string_view, std::string_view> shown[] = {
      {"compiler-filter", "compiler_filter"},
      {"compilation-reason", "compilation_reason"},
      {"debuggable", "debuggable"}};
  for (const auto& [key, field] : shown) {
    if (const std::string_view value = oat_.setting(key); !value.empty()) out.add(field, value);
  }
  std::vector<Row> rows;
  dex_rows(*this, [&](const Row& row) { rows.push_back(row); });
  out.add("dex_files", std::move(rows));
}

std::vector<Table> OatImage::tables() const {
  const auto table = [&](std::string_view name, std::string_view summary, auto rows) {
    return Table{name, summary, [this, rows](const RowSink& sink) { rows(*this, sink); }};
  };
  return {table("header", "The OAT header", header_rows),
          table("keys", "The key-value store: how the file was compiled", setting_rows),
          table("dex", "The dex files, and where each was found", dex_rows),
          table("classes", "Each class, its status, and how much of it is compiled", class_rows),
          table("bss", "The .bss slots through which code reaches methods, classes and strings",
                bss_rows)};
}

void OatImage::check_tables(const FaultSink& report) const {
  check_classes(*this, report);
  const Method* last = nullptr;
  for (const Method& method : contents().methods) {
    if (last != nullptr && last->address != method.address &&
        last->address + last->size + method_header_size(oat_.version()) > method.address) {
      report("method-overlap", method.address, "the method before runs into this one's header");
    }
    last = &method;
    if (method.token) attempt([&] { check_dex_pcs(*this, method, report); });
  }
  for (const BssSlots::Slot& slot : bss_slots().slots()) {
    if (!bss_slots().is_inside(slot.address)) {
      report("bss-slot", slot.address, "a .bss map names a slot outside .bss");
    }
  }
}

}  // namespace aotscope::art
