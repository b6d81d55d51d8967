#pragma once

#include <string>
#include <unordered_map>

#include "coreclr/assemblies.h"
#include "coreclr/types.h"

namespace aotscope::coreclr {

// Spells loaded types and methods, each once. A name is empty if the dump has too little for one.
class Names {
 public:
  Names(const Instance& clr, const Assemblies& assemblies) : clr_(clr), assemblies_(assemblies) {}

  // These two name generic parameters in place of type arguments that the dump lacks.
  const std::string& of_type(TypeHandle type) const;

  const std::string& of_method(MethodHandle method) const;
  std::string of_token(uint32_t module, uint32_t type_token) const;
  // A method of a generic type, as `type` has it: that type's instance or one derived from it.
  std::string of_inherited_method(TypeHandle type, std::string_view module, uint32_t token) const;

 private:
  clr::TypeId add_type(clr::TypeTree& tree, TypeHandle type, unsigned depth = 0) const;
  clr::TypeId add_signature_type(clr::TypeTree& tree, Cursor& cursor, unsigned depth = 0) const;
  void spell_method(const MethodInfo& method, bool with_arguments, Text& out) const;
  void spell_dynamic_method(const MethodInfo& method, Text& out) const;

  const Instance& clr_;
  const Assemblies& assemblies_;
  mutable std::unordered_map<uint64_t, std::string> types_;
  mutable std::unordered_map<uint64_t, std::string> methods_;
};

}  // namespace aotscope::coreclr
