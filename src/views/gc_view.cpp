#include "views/gc_view.h"

#include <vector>

#include "views/gc_json.h"
#include "views/gc_text.h"
#include "views/method_view.h"

namespace aotscope {

void print_gc_maps(const Selection& selection, const ViewOptions& options, Diagnostics& diagnostics,
                   Output& output) {
  const Image& image = selection.image();
  print_methods(selection, options.jobs, diagnostics, output, [&]() -> MethodPrinter {
    return [&, map = GcMap()](const Method& method, std::string_view name, Text& out) mutable {
      if (!image.gc_map(method, map)) {
        // Beside dex methods, code without stack maps is a thunk, which has no frame.
        if (image.identity().bytecode == Bytecode::dex) return;
        map.clear();
      }
      if (options.json) {
        write_method_fields(image, method, name, out << '{');
        write_gc_map_json(map, image.cpu(), out);
        out << '}';
      } else {
        write_method_heading(image, method, name, options.palette, out);
        write_gc_map_text(map, image.cpu(), method, options.palette, out);
      }
      out << '\n';
    };
  });
}

void print_live_slots(const Selection& selection, Rva address, LiveQuery query,
                      const ViewOptions& options, Diagnostics& diagnostics, Output& output) {
  const Image& image = selection.image();
  print_methods(selection, 1, diagnostics, output, [&]() -> MethodPrinter {
    return [&](const Method& method, std::string_view name, Text& out) {
      GcMap map;
      if (!image.gc_map(method, map)) map.clear();
      const std::optional<uint32_t> inside = method.offset_of(address);
      query.offset = inside ? *inside : method.offset_of(address - 1).value() + 1;
      std::vector<uint32_t> live;
      const LiveAnswer answer =
          LiveTable::of(map)->query(query, [&](uint32_t slot) { live.push_back(slot); });
      if (options.json) {
        write_method_fields(image, method, name, out << '{');
        write_live_slots_json(map, image.cpu(), query.offset, answer, live, out);
        out << "}\n";
      } else {
        write_method_heading(image, method, name, options.palette, out);
        write_live_slots_text(map, image.cpu(), query.offset, answer, live, options.palette, out);
      }
    };
  });
}

}  // namespace aotscope
