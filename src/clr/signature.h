#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <vector>

#include "clr/metadata_tables.h"

// A type in a signature is written in prefix order (ECMA-335 II.23.2.12). ReadyToRun adds a few
// elements of its own, chiefly one that says in which module the next token is to be looked up.

namespace aotscope::clr {

enum class Element : uint8_t {
  void_type = 0x01,
  string = 0x0e,  // the primitives lie between these two
  pointer = 0x0f,
  by_ref = 0x10,
  value_type = 0x11,
  class_type = 0x12,
  type_variable = 0x13,
  array = 0x14,
  instance = 0x15,
  typed_reference = 0x16,
  native_int = 0x18,
  native_uint = 0x19,
  function_pointer = 0x1b,
  object = 0x1c,
  vector = 0x1d,
  method_variable = 0x1e,
  required_modifier = 0x1f,
  optional_modifier = 0x20,
  variable_by_row = 0x3b,
  native_layout = 0x3d,
  canon = 0x3e,
  module_override = 0x3f,
  sentinel = 0x41,
  pinned = 0x45,
};

// An index into a TypeTree.
using TypeId = uint32_t;

// Types that follow one another in a TypeTree.
struct TypeList {
  TypeId first = 0;
  uint32_t count = 0;
};

// What `value` is depends on the element: a token, a variable's number, an array's rank, or how
// many arguments or parameters there are. An instance's first child is its generic definition.
struct TypeNode {
  Element element = Element::void_type;
  uint32_t module = 0;
  uint32_t value = 0;
  TypeId end = 0;  // past the last of its children, which follow it directly
};

// Which modules a signature's tokens belong to.
struct ModuleScope {
  uint32_t current = 0;
  uint32_t outer = 0;  // type arguments return to this one, whatever was overridden before them

  static ModuleScope of(uint32_t module) { return {module, module}; }
};

// The start of a method's signature blob. The return type and the parameters follow.
struct MethodShape {
  bool has_this = false;
  bool is_vararg = false;
  uint32_t generic_count = 0;
  uint32_t parameter_count = 0;

  static MethodShape read(Cursor& cursor);
};

// The parsed types of one name. It lives on the stack, and allocates only for very long ones.
class TypeTree {
 public:
  TypeTree() { nodes_.reserve(usual_size); }

  TypeId read(Cursor& cursor, ModuleScope scope) { return read(cursor, scope, 0); }
  TypeList read_list(Cursor& cursor, uint32_t count, ModuleScope scope) {
    return read_list(cursor, count, scope, 0);
  }
  // A leaf for a TypeDef, TypeRef, TypeSpec or ExportedType.
  TypeId add_token(uint32_t module, Token type);
  // An instance of a generic type whose arguments `add_argument(i)` adds, one tree each.
  template <typename AddArgument>
  TypeId add_instance(uint32_t module, Token definition, uint32_t count, AddArgument add_argument) {
    return add({Element::instance, module, count}, [&] {
      add_token(module, definition);
      for (uint32_t i = 0; i < count; ++i) add_argument(i);
    });
  }
  // Any node, with the children that `add_children` adds.
  template <typename AddChildren>
  TypeId add(TypeNode node, AddChildren add_children) {
    const TypeId id = size();
    nodes_.push_back(node);
    add_children();
    nodes_[id].end = size();
    return id;
  }

  TypeNode operator[](TypeId id) const { return nodes_[id]; }
  TypeId at(TypeList list, uint32_t index) const;
  // An instance's type arguments. None for any other type.
  TypeList arguments_of(TypeId type) const;
  // An instance's generic definition. Any other type is its own.
  TypeId definition_of(TypeId type) const {
    return nodes_[type].element == Element::instance ? type + 1 : type;
  }

  TypeId size() const { return static_cast<TypeId>(nodes_.size()); }
  void clear() { nodes_.clear(); }

 private:
  static constexpr size_t usual_size = 128;

  TypeId read(Cursor& cursor, ModuleScope scope, unsigned depth);
  TypeList read_list(Cursor& cursor, uint32_t count, ModuleScope scope, unsigned depth);

  alignas(TypeNode) std::array<std::byte, usual_size * sizeof(TypeNode)> storage_;
  std::pmr::monotonic_buffer_resource memory_{storage_.data(), storage_.size()};
  std::pmr::vector<TypeNode> nodes_{&memory_};
};

// A method or a field, with the instantiation that its token alone does not give.
struct MemberUse {
  uint32_t module = 0;
  Token token;  // a MethodDef, a Field or a MemberRef
  std::optional<TypeId> owner;
  TypeList method_arguments;
};

}  // namespace aotscope::clr
