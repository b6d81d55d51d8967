#include "clr/metadata.h"

#include "base/error.h"

namespace aotscope::clr {

std::string_view Metadata::assembly_name() const {
  return row_count(TableId::assembly) > 0 ? string(column::assembly_name, 1) : std::string_view();
}

std::string Metadata::version_of(Token assembly) const {
  const auto part = [&](int index) {
    const int first = assembly.table == TableId::assembly ? 1 : 0;
    return cell({assembly.table, static_cast<uint8_t>(first + index)}, assembly.row);
  };
  return format("{}.{}.{}.{}", part(0), part(1), part(2), part(3));
}

uint32_t Metadata::declaring_type(Token member) const {
  const Column members =
      member.table == TableId::field ? column::type_fields : column::type_methods;
  return lower_bound(members, member.row + 1) - 1;
}

Metadata::TypeLevel Metadata::type_level(Token type) const {
  const auto level = [&](Column name, Column name_space, Token scope) -> TypeLevel {
    if (scope.table == type.table) return {.name = string(name, type.row), .enclosing = scope};
    return {string(name_space, type.row), string(name, type.row)};
  };
  if (type.table == TableId::type_ref) {
    return level(column::type_ref_name, column::type_ref_namespace,
                 token(column::type_ref_scope, type.row, CodedIndex::resolution_scope));
  }
  if (type.table == TableId::exported_type) {
    return level(column::exported_name, column::exported_namespace,
                 token(column::exported_scope, type.row, CodedIndex::implementation));
  }
  if (type.table != TableId::type_def) throw_damaged("token {:#010x} is not a type", type.value());

  constexpr uint32_t visibility_mask = 7;
  constexpr uint32_t first_nested_visibility = 2;
  Token scope;
  if ((cell(column::type_flags, type.row) & visibility_mask) >= first_nested_visibility) {
    const uint32_t link = lower_bound(column::nested_type, type.row);
    if (link <= row_count(TableId::nested_class) && cell(column::nested_type, link) == type.row) {
      scope = {TableId::type_def, cell(column::enclosing_type, link)};
    }
  }
  return level(column::type_name, column::type_namespace, scope);
}

std::string_view Metadata::generic_parameter(Token owner, uint32_t index) const {
  const uint32_t coded = encode_coded_index(CodedIndex::type_or_method_def, owner);
  const uint64_t row = uint64_t{lower_bound(column::generic_param_owner, coded)} + index;
  if (row > row_count(TableId::generic_param) || cell(column::generic_param_owner, row) != coded) {
    return {};
  }
  return string(column::generic_param_name, row);
}

bool Metadata::has_own_attribute(Token parent, std::string_view type_name) const {
  const RowRange rows = equal_rows(column::attribute_parent,
                                   encode_coded_index(CodedIndex::has_custom_attribute, parent));
  for (uint32_t row = rows.first; row < rows.end; ++row) {
    const Token constructor =
        token(column::attribute_constructor, row, CodedIndex::custom_attribute_type);
    if (constructor.table == TableId::method_def &&
        string(column::type_name, declaring_type(constructor)) == type_name) {
      return true;
    }
  }
  return false;
}

std::optional<uint32_t> Metadata::parameter_row(uint32_t method_row, uint32_t sequence) const {
  // The rows are in order, but a parameter or the return value may have none.
  const RowRange rows = list(column::method_params, method_row, TableId::param);
  for (uint32_t row = std::min(rows.end, rows.first + sequence + 1); row-- > rows.first;) {
    const uint32_t found = cell(column::param_sequence, row);
    if (found == sequence) return row;
    if (found < sequence) break;
  }
  return std::nullopt;
}

}  // namespace aotscope::clr
