// How a NativeAotImage names its methods, and what its code refers to.

#include <unordered_set>

#include "image/code_map.h"
#include "nativeaot/image.h"
#include "nativeaot/method_record.h"

namespace aotscope::nativeaot {

std::string_view NativeAotImage::symbol_at(Rva address) const {
  const std::optional<FunctionSymbol> symbol = symbols_.function_before(address);
  return symbol && symbol->address == address ? symbol->name : std::string_view();
}

const Demangler& NativeAotImage::demangler() const {
  return demangler_.get([&] {
    Demangler known;
    std::unordered_set<uint32_t> seen;
    const auto add = [&](Handle type) {
      if (!seen.insert(type.offset).second) return;
      environment_.diagnostics.attempt(
          input_.path, [&] { known.add(metadata_.named_type(metadata_.generic_type_of(type))); });
    };
    for (const Types::Mapped& type : types_.mapped()) add(type.handle);
    for (const Handle owner : method_names_.traced_owners()) add(owner);
    return known;
  });
}

bool NativeAotImage::spell_known_name(Rva address, Text& out) const {
  std::optional<MethodName> name = method_names_.find(address);
  const bool is_complete = name && name->type_arguments.empty() && name->method_arguments.empty();
  const std::string_view symbol = is_complete ? "" : symbol_at(address);
  if (!symbol.empty() && name) {
    demangler().instantiate(symbol, *name);
  } else if (!symbol.empty()) {
    name = demangler().method_name(symbol);
  }
  if (name) {
    metadata_.spell(*name, out);
  } else {
    out << symbol;
  }
  return name || !symbol.empty();
}

void NativeAotImage::spell_name(const Method& method, Text& out) const {
  const size_t start = out.size();
  bool known = false;
  environment_.diagnostics.attempt(input_.path, [&] {
    const std::optional<Rva> unboxed = MethodRecord(*executable_, Rva(method.id)).unboxing_target();
    known = spell_known_name(unboxed.value_or(method.address), out);
    if (known && unboxed) out << " [unboxing]";
  });
  if (known) return;
  out.truncate(start);
  spell_nameless(method, out);
}

const DataNames& NativeAotImage::data_names() const {
  return *data_names_.get([&] {
    return std::make_unique<DataNames>(*module_, metadata_, types_, input_.path,
                                       environment_.diagnostics);
  });
}

Target NativeAotImage::target_at(Rva address) const {
  const uint32_t index = code_map().find(address);
  if (index != CodeMap::no_method) {
    const Method& method = methods()[index];
    if (method.address != address) return {};
    const auto& names =
        target_names_.get([&] { return std::make_unique<NameCache>(methods().size()); });
    return {Target::Kind::method, names->get(index, [&](Text& out) { spell_name(method, out); })};
  }
  const Segment* segment = executable_->memory().segment_at(address);
  if (segment == nullptr) return {};
  if (!segment->executable) {
    if (const Target data = data_names().target_at(address)) return data;
  }
  // The rest is native: another image's function, or one of the runtime's or the compiler's
  // helpers.
  std::string_view name = executable_->import_at(address);
  if (name.empty()) name = symbol_at(address);
  return {name.empty() ? Target::Kind::unknown : Target::Kind::helper, name};
}

}  // namespace aotscope::nativeaot
