#include "support/shop_code.h"

#include <sstream>
#include <stdexcept>

#include "base/format.h"
#include "support/paths.h"
#include "support/symbols.h"

namespace aotscope::test {
namespace {

template <typename Visit>
void for_each_mapped_method(std::string_view target, Visit visit) {
  std::istringstream map(read_file(fixture(format("r2r/{}/methods.r2rmap", target))));
  MappedMethod method;
  for (std::string name; map >> std::hex >> method.address >> method.size && getline(map, name);) {
    if (method.size != 0) visit(method, name);
  }
}

}  // namespace

uint32_t shop_line(std::string_view text) {
  const uint32_t line = line_with(read_file(source_path("tests/samples/r2r/Shop.cs")), text);
  if (line == 0) throw std::runtime_error(format("Shop.cs does not hold '{}'", text));
  return line;
}

MappedMethod mapped_method(std::string_view part, std::string_view target) {
  MappedMethod found;
  for_each_mapped_method(target, [&](MappedMethod method, const std::string& name) {
    if (found.size == 0 && name.find(part) != std::string::npos) found = method;
  });
  if (found.size == 0) throw std::runtime_error(format("the map has no '{}'", part));
  return found;
}

std::string all_addresses(std::string_view target) {
  uint64_t next = 0;
  std::string lines;
  for_each_mapped_method(target, [&](MappedMethod method, const std::string&) {
    if (next == 0) next = method.address;
    for (; next <= method.address + method.size; ++next) lines += format("{:#x}\n", next);
  });
  return lines;
}

}  // namespace aotscope::test
