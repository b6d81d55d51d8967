#include "views/fault_view.h"

#include "base/escape.h"
#include "views/method_view.h"
#include "views/row_view.h"

namespace aotscope {

void write_fault(const Image& image, const Fault& fault, const ViewOptions& options,
                 Diagnostics& diagnostics, Text& out) {
  Text name;
  std::optional<uint32_t> offset;
  if (fault.method) {
    spell_name_or_address(image, *fault.method, diagnostics, name);
    offset = fault.method->offset_of(fault.address);
  }
  const std::string& path = image.identity().path;
  if (options.json) {
    Row row;
    row.add("path", path).add("address", fault.address).add("rule", fault.rule);
    row.add("message", fault.message);
    if (fault.method) row.add("name", name.view());
    if (offset) row.add("offset", *offset);
    write_json_line(row, out);
    return;
  }
  const Palette& palette = options.palette;
  out << Printable{path} << '+' << Hex{fault.address.value} << ": " << palette.fault << fault.rule
      << palette.reset << ": " << Printable{fault.message};
  if (fault.method) out << palette.dim << "  in " << Printable{name.view()};
  if (offset) out << '+' << Hex{*offset};
  out << palette.reset << '\n';
}

}  // namespace aotscope
