#include "r2r/r2r_image.h"
#include "r2r/tables.h"

namespace aotscope::r2r {
namespace {

void check_functions(const R2rImage& image, const FaultSink& report) {
  const RuntimeFunctions& functions = image.functions();
  for (uint32_t i = 1; i < functions.size(); ++i) {
    if (functions.start(i) <= functions.start(i - 1)) {
      report("function-order", functions.start(i), "a runtime function is out of address order");
    }
  }
  for (const Method& method : image.methods()) {
    if (image.entries()[method.id].kind == EntryPoint::Kind::none) {
      report("function-owner", method.address,
             "no entry point leads to this runtime function, and no method's length covers it");
    }
  }
  for (const Rva address : image.exceptions().strays()) {
    report("clause-owner", address, "exception clauses belong to no runtime function");
  }
}

void check_fixups(const R2rImage& image, const FaultSink& report) {
  const Imports& imports = image.imports();
  for (uint32_t section = 0; section < imports.sections().size(); ++section) {
    for (ImportCell cell{section}; cell.index < imports.sections()[section].count; ++cell.index) {
      try {
        imports.target_of(cell);
      } catch (const Error& error) {
        report("import-signature", imports.address_of(cell), error.what());
      }
    }
  }
  for (const Method& method : image.methods()) {
    try {
      Imports::for_each_fixup(image.fixups_of(method),
                              [&](ImportCell cell) { imports.address_of(cell); });
    } catch (const Error& error) {
      report("fixup", method.address, error.what());
    }
  }
}

}  // namespace

void R2rImage::check_tables(const FaultSink& report) const {
  check_functions(*this, report);
  check_fixups(*this, report);
  if (file_.pe) relocations();
  for (const Component& component : file_.components) available_types(file_, component);
  check_inlines(*this);
  file_.attempt([&] { list_pgo_data(*this, [](const Row&) {}); });
}

}  // namespace aotscope::r2r
