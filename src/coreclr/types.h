#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "coreclr/instance.h"
#include "image/runtime.h"

// A MethodTable describes one loaded type, and every object starts with a pointer to one. What the
// instances of a generic type share is in an EEClass. A type handle points to a MethodTable or,
// with its second bit set, to the TypeDesc of a pointer, a reference or a type variable.
//
// A MethodDesc describes one method. To be small, it lies in a chunk with others of its type, which
// keeps the type and the high bits of their tokens for all of them.

namespace aotscope::coreclr {

// A MethodTable. Any query throws if the dump lacks its memory.
class TypeInfo {
 public:
  TypeInfo(const Instance& clr, TypeHandle type);

  // Whether a MethodTable is there: its class points back to it, or to one that shares the class.
  static bool exists(const Instance& clr, TypeHandle type);

  // Bytes of an object without elements, with the word before it.
  uint32_t base_size() const;
  // Of a string's or an array's elements. 0 for other types.
  uint32_t element_size() const;
  bool is_string() const { return element_size() == 2 && !is_array(); }
  bool is_array() const;
  // 0 for a vector.
  uint32_t rank() const;
  TypeHandle element_type() const;
  TypeHandle parent() const;

  // The runtime's Module that defines it, and its row there. 0 for a type that no metadata has.
  ProcessAddress module() const;
  uint32_t row() const;
  bool is_generic() const;
  std::vector<TypeHandle> arguments() const;

 private:
  const Instance& clr_;
  ProcessAddress address_;
  uint32_t flags_;
};

// A MethodDesc. Any query throws if the dump lacks its memory.
class MethodInfo {
 public:
  MethodInfo(const Instance& clr, MethodHandle method);

  TypeHandle owner() const;
  // Nothing for a dynamic method, an IL stub or a method of an array.
  std::optional<uint32_t> token() const;
  std::vector<TypeHandle> arguments() const;

  // A dynamic method or an IL stub keeps its own name and signature.
  bool is_dynamic() const;
  std::string dynamic_name() const;
  Bytes dynamic_signature() const;

  // Which tier made the code at an address. Empty in .NET 8, and for a method that has no tiers.
  std::string_view tier_of(ProcessAddress code) const;

 private:
  ProcessAddress chunk() const;

  const Instance& clr_;
  ProcessAddress address_;
  uint16_t kind_;
};

}  // namespace aotscope::coreclr
