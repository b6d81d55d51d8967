#include "nativeaot/metadata.h"

#include <algorithm>

#include "base/limits.h"
#include "clr/native_format.h"

namespace aotscope::nativeaot {
namespace {

using clr::read_native_unsigned;
using Kind = Handle::Kind;

void skip_fields(Cursor& cursor, uint32_t count) {
  for (; count > 0; --count) read_native_unsigned(cursor);
}

uint32_t read_count(Cursor& cursor) { return cursor.checked_count(read_native_unsigned(cursor)); }

// How many generic parameters follow. Each becomes a string, so their number is capped.
uint32_t read_arity(Cursor& cursor) {
  const uint32_t count = read_count(cursor);
  if (count > Limits::nesting_depth) cursor.fail("too many generic parameters");
  return count;
}

}  // namespace

void NamedType::spell(clr::TypeStyle style, std::span<const std::string> arguments,
                      Text& out) const {
  clr::spell_type(
      {name_space, nest}, style, arguments.size(), [&](unsigned i) { out << arguments[i]; }, out);
}

// Spells the types in one method's signature.
class Metadata::SignatureSpeller {
 public:
  SignatureSpeller(const Metadata& metadata, const MethodName& method, Text& out)
      : metadata_(metadata), method_(method), out_(out), limit_(out.size() + Limits::name_length) {}

  // A signature is a calling convention, an arity, the return type and the parameters.
  void parameters() {
    Cursor cursor = metadata_.record(method_.signature);
    skip_fields(cursor, 3);
    type_list(cursor, 0);
  }

 private:
  void type_list(Cursor& cursor, unsigned depth) {
    clr::spell_list(read_count(cursor), [&](unsigned) { next_type(cursor, depth); }, out_);
  }

  void next_type(Cursor& cursor, unsigned depth) {
    if (depth > Limits::nesting_depth || out_.size() > limit_) cursor.fail("a type is too large");
    type(metadata_.specified(metadata_.read_handle(cursor)), depth + 1);
  }

  void type(Handle handle, unsigned depth) {
    Cursor cursor = metadata_.record(handle.offset);
    switch (handle.kind) {
      case Kind::instantiation:
        return instantiation(cursor, depth);
      case Kind::function_pointer:
        return function_pointer(metadata_.record(read_native_unsigned(cursor)), depth);
      case Kind::type_variable:
        return variable(method_.type_arguments, "!", cursor);
      case Kind::method_variable:
        return variable(method_.method_arguments, "!!", cursor);
      case Kind::modified_type:
        cursor.skip(1);
        skip_fields(cursor, 1);
        return next_type(cursor, depth);
      case Kind::by_reference:
        out_ << "ref ";
        return next_type(cursor, depth);
      case Kind::pointer:
      case Kind::vector:
        next_type(cursor, depth);
        out_ << (handle.kind == Kind::pointer ? "*" : "[]");
        return;
      case Kind::array:
        next_type(cursor, depth);
        return clr::spell_array_rank(
            std::min<uint32_t>(clr::read_native_signed(cursor), highest_array_rank), out_);
      default:
        return metadata_.named_type(handle).spell(clr::TypeStyle::brief, {}, out_);
    }
  }

  void instantiation(Cursor cursor, unsigned depth) {
    const NamedType generic = metadata_.named_type(metadata_.read_handle(cursor));
    clr::spell_type(
        {generic.name_space, generic.nest}, clr::TypeStyle::brief, read_count(cursor),
        [&](unsigned) { next_type(cursor, depth); }, out_);
  }

  void function_pointer(Cursor signature, unsigned depth) {
    skip_fields(signature, 2);
    Cursor result = signature;
    skip_fields(signature, 1);
    const size_t start = (out_ << "delegate*<").size();
    type_list(signature, depth);
    if (out_.size() > start) out_ << ", ";
    next_type(result, depth);
    out_ << '>';
  }

  void variable(std::span<const std::string> arguments, std::string_view mark, Cursor cursor) {
    const auto index = static_cast<uint32_t>(clr::read_native_signed(cursor));
    if (index < arguments.size()) {
      out_ << arguments[index];
    } else {
      out_ << mark << index;
    }
  }

  const Metadata& metadata_;
  const MethodName& method_;
  Text& out_;
  size_t limit_;
};

Handle Metadata::from_token(uint32_t token) const {
  return {static_cast<Kind>(token >> (32 - kind_bits_)), token << kind_bits_ >> kind_bits_};
}

Handle Metadata::read_handle(Cursor& cursor) const {
  const uint32_t value = read_native_unsigned(cursor);
  return {static_cast<Kind>(value % (1U << kind_bits_)), value >> kind_bits_};
}

std::string_view Metadata::string_at(uint32_t offset) const {
  if (offset == 0) return {};
  Cursor cursor = record(offset);
  const uint32_t length = read_native_unsigned(cursor);
  if (length > Limits::name_length) cursor.fail("a name is too long");
  return cursor.take(length).chars();
}

Handle Metadata::specified(Handle type) const {
  if (type.kind != Kind::type_specification) return type;
  Cursor cursor = record(type.offset);
  return read_handle(cursor);
}

Handle Metadata::generic_type_of(Handle type) const {
  type = specified(type);
  if (type.kind != Kind::instantiation) return type;
  Cursor cursor = record(type.offset);
  return read_handle(cursor);
}

// Each record names its parent: a type its enclosing type or its namespace, and each part of a
// namespace the part before it or the assembly.
NamedType Metadata::named_type(Handle type) const {
  NamedType named;
  Handle at = type;
  for (unsigned depth = 0; depth < Limits::nesting_depth; ++depth) {
    Cursor cursor = record(at.offset);
    if (at.kind == Kind::type_definition) {
      skip_fields(cursor, 2);  // flags, base type
      at = {Kind::namespace_definition, read_native_unsigned(cursor)};
      named.nest.push_back(string_at(read_native_unsigned(cursor)));
      skip_fields(cursor, 2);  // size, packing
      if (const uint32_t outer = read_native_unsigned(cursor)) at = {Kind::type_definition, outer};
    } else if (at.kind == Kind::type_reference) {
      at = read_handle(cursor);
      named.nest.push_back(string_at(read_native_unsigned(cursor)));
    } else if (!named.nest.empty() &&
               (at.kind == Kind::namespace_definition || at.kind == Kind::namespace_reference)) {
      at = read_handle(cursor);
      const std::string_view part = string_at(read_native_unsigned(cursor));
      if (!part.empty() && !named.name_space.empty()) named.name_space.insert(0, 1, '.');
      named.name_space.insert(0, part);
    } else if (!named.nest.empty() &&
               (at.kind == Kind::assembly_definition || at.kind == Kind::assembly_reference)) {
      skip_fields(cursor, 1);  // flags
      named.assembly = string_at(read_native_unsigned(cursor));
      std::ranges::reverse(named.nest);
      return named;
    } else {
      break;
    }
  }
  blob_.fail(type.offset, "not a type with a name");
}

std::string_view Metadata::field_name(uint32_t field) const {
  Cursor cursor = record(field);
  skip_fields(cursor, 1);  // flags
  return string_at(read_native_unsigned(cursor));
}

std::vector<std::string> Metadata::read_strings(Cursor& list) const {
  std::vector<std::string> names(read_arity(list));
  for (std::string& name : names) {
    const Handle handle = read_handle(list);
    if (handle.kind == Kind::type_reference) {
      // A type's parameter is stored as a reference with a name and no parent.
      Cursor reference = record(handle.offset);
      skip_fields(reference, 1);
      name = string_at(read_native_unsigned(reference));
    } else if (handle.kind == Kind::string) {
      name = string_at(handle.offset);
    } else {
      list.fail("not the name of a generic parameter");
    }
  }
  return names;
}

std::vector<std::string> Metadata::read_parameter_names(Cursor& list) const {
  std::vector<std::string> names(read_arity(list));
  for (std::string& name : names) {
    Cursor parameter = record(read_native_unsigned(list));
    skip_fields(parameter, 3);  // number, flags, kind
    name = string_at(read_native_unsigned(parameter));
  }
  return names;
}

// A type that reflection cannot see has no definition. Its parameters' names are then stored as the
// arguments of an instantiation.
std::vector<std::string> Metadata::type_parameter_names(Handle type) const {
  Cursor cursor = record(type.offset);
  if (type.kind == Kind::instantiation) {
    skip_fields(cursor, 1);
    return read_strings(cursor);
  }
  if (type.kind != Kind::type_definition) return {};
  constexpr int member_lists = 5;
  skip_fields(cursor, 7);
  for (int list = 0; list < member_lists; ++list) skip_fields(cursor, read_count(cursor));
  return read_parameter_names(cursor);
}

MethodName Metadata::traced_method(Handle owner, uint32_t name, uint32_t signature,
                                   uint32_t generic_names) const {
  MethodName method{
      .owner = named_type(generic_type_of(owner)), .name = string_at(name), .signature = signature};
  const auto has_arity = [](std::string_view part) { return clr::arity_of(part) > 0; };
  if (owner.kind == Kind::type_specification || std::ranges::any_of(method.owner.nest, has_arity)) {
    method.type_arguments = type_parameter_names(specified(owner));
  }
  if (generic_names != 0) {
    Cursor list = record(generic_names);
    method.method_arguments = read_strings(list);
  }
  return method;
}

MethodName Metadata::reflected_method(Handle owner, uint32_t method) const {
  Cursor cursor = record(method);
  skip_fields(cursor, 2);  // two sets of flags
  const uint32_t name = read_native_unsigned(cursor);
  MethodName found = traced_method(owner, name, read_native_unsigned(cursor), 0);
  skip_fields(cursor, read_count(cursor));  // parameters
  found.method_arguments = read_parameter_names(cursor);
  return found;
}

void Metadata::spell(const MethodName& method, Text& out) const {
  method.owner.spell(clr::TypeStyle::qualified, method.type_arguments, out);
  out << '.' << method.name;
  if (const auto& arguments = method.method_arguments; !arguments.empty()) {
    clr::spell_list(arguments.size(), [&](unsigned i) { out << arguments[i]; }, out << '<');
    out << '>';
  }
  if (method.signature == 0) return;
  SignatureSpeller(*this, method, out << '(').parameters();
  out << ')';
}

}  // namespace aotscope::nativeaot
