#pragma once

#include <optional>
#include <string_view>

#include "clr/metadata_tables.h"

namespace aotscope::clr {

// The columns that are read from an assembly.
namespace column {
inline constexpr Column module_name{TableId::module, 1};
inline constexpr Column module_mvid{TableId::module, 2};
inline constexpr Column type_ref_scope{TableId::type_ref, 0};
inline constexpr Column type_ref_name{TableId::type_ref, 1};
inline constexpr Column type_ref_namespace{TableId::type_ref, 2};
inline constexpr Column type_flags{TableId::type_def, 0};
inline constexpr Column type_name{TableId::type_def, 1};
inline constexpr Column type_namespace{TableId::type_def, 2};
inline constexpr Column type_fields{TableId::type_def, 4};
inline constexpr Column type_methods{TableId::type_def, 5};
inline constexpr Column field_name{TableId::field, 1};
inline constexpr Column method_name{TableId::method_def, 3};
inline constexpr Column method_signature{TableId::method_def, 4};
inline constexpr Column method_params{TableId::method_def, 5};
inline constexpr Column param_flags{TableId::param, 0};
inline constexpr Column param_sequence{TableId::param, 1};
inline constexpr Column param_name{TableId::param, 2};
inline constexpr Column member_parent{TableId::member_ref, 0};
inline constexpr Column member_name{TableId::member_ref, 1};
inline constexpr Column member_signature{TableId::member_ref, 2};
inline constexpr Column attribute_parent{TableId::custom_attribute, 0};
inline constexpr Column attribute_constructor{TableId::custom_attribute, 1};
inline constexpr Column type_spec_signature{TableId::type_spec, 0};
inline constexpr Column assembly_name{TableId::assembly, 7};
inline constexpr Column assembly_ref_name{TableId::assembly_ref, 6};
inline constexpr Column exported_name{TableId::exported_type, 2};
inline constexpr Column exported_namespace{TableId::exported_type, 3};
inline constexpr Column exported_scope{TableId::exported_type, 4};
inline constexpr Column nested_type{TableId::nested_class, 0};
inline constexpr Column enclosing_type{TableId::nested_class, 1};
inline constexpr Column generic_param_owner{TableId::generic_param, 2};
inline constexpr Column generic_param_name{TableId::generic_param, 3};
}  // namespace column

// An assembly's metadata, with the joins that names need.
class Metadata : public MetadataTables {
 public:
  using MetadataTables::MetadataTables;

  std::string_view module_name() const { return string(column::module_name, 1); }
  Guid mvid() const { return guid(column::module_mvid, 1); }
  // Empty for a module that is not an assembly.
  std::string_view assembly_name() const;
  // Of the assembly, or of a row of the assembly references.
  std::string version_of(Token assembly) const;

  // The TypeDef row that declares a MethodDef or a Field.
  uint32_t declaring_type(Token member) const;

  // One level of the name of a TypeDef, TypeRef or ExportedType.
  struct TypeLevel {
    std::string_view name_space;  // of the outermost level only
    std::string_view name;
    std::optional<Token> enclosing;
  };
  TypeLevel type_level(Token type) const;

  // The name of a type's or a method's generic parameter. Empty if it has no such one.
  std::string_view generic_parameter(Token owner, uint32_t index) const;

  // Whether a row has an attribute that this assembly itself defines.
  bool has_own_attribute(Token parent, std::string_view type_name) const;

  // The Param row of a method's parameter, counting from 1, if it has one.
  std::optional<uint32_t> parameter_row(uint32_t method_row, uint32_t sequence) const;
};

}  // namespace aotscope::clr
