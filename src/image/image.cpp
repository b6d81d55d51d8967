#include "image/image.h"

#include "base/error.h"
#include "base/input.h"
#include "image/code_map.h"

namespace aotscope {

void spell_nameless(const Method& method, Text& out) {
  out << "method_" << HexDigits{method.address.value};
}

Image::Image(Identity identity) : identity_(std::move(identity)) {}

Image::~Image() = default;

std::span<const Method> Image::methods() const {
  return methods_.get([&] {
    std::vector<Method> methods = list_methods();
    if (!std::ranges::is_sorted(methods, {}, &Method::address)) {
      std::ranges::stable_sort(methods, {}, &Method::address);
    }
    return methods;
  });
}

const CodeMap& Image::code_map() const {
  return *code_map_.get([&] { return std::make_unique<CodeMap>(methods()); });
}

std::optional<Method> Image::method_at(Rva address) const {
  const uint32_t index = code_map().find(address);
  if (index == CodeMap::no_method) return std::nullopt;
  return methods()[index];
}

std::string Image::name_of(const Method& method) const {
  Text name;
  spell_name(method, name);
  return name.str();
}

std::string_view Image::module_name(uint32_t) const { return file_name(identity_.path); }

Bytes Image::code_at(Rva address, uint32_t size) const {
  const Bytes code = bytes_from(address);
  if (code.size() < size) {
    throw_damaged("code at address {:#x}: the file has {} of its {} bytes", address.value,
                  code.size(), size);
  }
  return code.slice(0, size).named("code");
}

void Image::layout(const Method& method, MethodLayout& out) const {
  out.parts.assign({CodePart{.range = {0, method.code_length()}}});
  out.epilogs.clear();
}

void Image::clauses(const Method&, std::vector<Clause>& out) const { out.clear(); }

void Image::bounds(const Method&, std::vector<Bound>& out) const { out.clear(); }

void Image::variables(const Method&, std::vector<Variable>& out) const { out.clear(); }

bool Image::gc_map(const Method&, GcMap&) const { return false; }

bool Image::unwind_table(const Method&, UnwindTable&) const { return false; }

Target Image::target_at(Rva) const { return {}; }

std::optional<Rva> Image::relocation_target(Rva) const { return std::nullopt; }

void Image::check_tables(const FaultSink&) const {}

}  // namespace aotscope
