#include "clr/signature.h"

#include "base/format.h"
#include "base/limits.h"

namespace aotscope::clr {
namespace {

bool is_primitive(Element element) {
  using enum Element;
  return (element >= void_type && element <= string) || element == typed_reference ||
         element == native_int || element == native_uint || element == object || element == canon;
}

// Returns the rank. Sizes and lower bounds are no part of a type's name.
uint32_t read_array_shape(Cursor& cursor) {
  constexpr uint32_t highest_rank = 32;
  const uint32_t rank = read_compressed(cursor);
  if (rank > highest_rank) cursor.fail("an array has too many dimensions");
  for (int list = 0; list < 2 && rank > 0; ++list) {
    const uint32_t count = read_compressed(cursor);
    if (count > rank) cursor.fail("an array has more bounds than dimensions");
    for (uint32_t i = 0; i < count; ++i) read_compressed(cursor);
  }
  return rank;
}

}  // namespace

MethodShape MethodShape::read(Cursor& cursor) {
  enum : uint8_t { convention_mask = 0x0f, vararg = 0x05, generic = 0x10, instance = 0x20 };
  const uint8_t flags = cursor.u8();
  MethodShape shape{(flags & instance) != 0, (flags & convention_mask) == vararg};
  if ((flags & generic) != 0) shape.generic_count = read_compressed(cursor);
  shape.parameter_count = cursor.checked_count(read_compressed(cursor));
  return shape;
}

TypeId TypeTree::read(Cursor& cursor, ModuleScope scope, unsigned depth) {
  if (++depth > Limits::nesting_depth) cursor.fail("a type is nested too deeply");
  if (size() > Limits::name_length) cursor.fail("a signature has too many types");
  const auto element = static_cast<Element>(cursor.u8());
  const auto leaf = [&](uint32_t value) { return add({element, scope.current, value}, [] {}); };
  if (is_primitive(element)) return leaf(0);

  using enum Element;
  const TypeId id = size();
  switch (element) {
    case value_type:
    case class_type:
      return leaf(decode_coded_index(CodedIndex::type_def_or_ref, read_compressed(cursor)).value());
    case type_variable:
    case method_variable:
    case variable_by_row:
      return leaf(read_compressed(cursor));
    case pointer:
    case by_ref:
    case vector:
    case array:
      return add({element}, [&] {
        read(cursor, scope, depth);
        if (element == array) nodes_[id].value = read_array_shape(cursor);
      });
    case instance:
      return add({element}, [&] {
        read(cursor, scope, depth);
        const uint32_t count = read_compressed(cursor);
        nodes_[id].value = count;
        read_list(cursor, count, ModuleScope::of(scope.outer), depth);
      });
    case function_pointer: {
      const uint32_t count = MethodShape::read(cursor).parameter_count;
      return add({element, 0, count}, [&] { read_list(cursor, count + 1, scope, depth); });
    }
    case module_override:
      scope.current = read_compressed(cursor);
      return read(cursor, scope, depth);
    case required_modifier:
    case optional_modifier:
      read_compressed(cursor);
      [[fallthrough]];
    case native_layout:
    case sentinel:
    case pinned:
      return read(cursor, scope, depth);
    default:
      cursor.fail(format("{:#x} does not start a type", static_cast<unsigned>(element)));
  }
}

TypeList TypeTree::read_list(Cursor& cursor, uint32_t count, ModuleScope scope, unsigned depth) {
  const TypeList list{size(), cursor.checked_count(count)};
  for (uint32_t i = 0; i < count; ++i) read(cursor, scope, depth);
  return list;
}

TypeId TypeTree::add_token(uint32_t module, Token type) {
  return add({Element::class_type, module, type.value()}, [] {});
}

TypeId TypeTree::at(TypeList list, uint32_t index) const {
  TypeId id = list.first;
  for (; index > 0; --index) id = nodes_[id].end;
  return id;
}

TypeList TypeTree::arguments_of(TypeId type) const {
  if (nodes_[type].element != Element::instance) return {};
  return {nodes_[type + 1].end, nodes_[type].value};
}

}  // namespace aotscope::clr
