#include "clr/speller.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace aotscope::clr {
namespace {

struct Primitive {
  std::string_view name;
  std::string_view brief;
};

Primitive primitive_of(Element element) {
  static constexpr Primitive first_primitives[] = {
      {"Void", "void"},     {"Boolean", "bool"}, {"Char", "char"},     {"SByte", "sbyte"},
      {"Byte", "byte"},     {"Int16", "short"},  {"UInt16", "ushort"}, {"Int32", "int"},
      {"UInt32", "uint"},   {"Int64", "long"},   {"UInt64", "ulong"},  {"Single", "float"},
      {"Double", "double"}, {"String", "string"}};
  switch (element) {
    case Element::typed_reference:
      return {"TypedReference", "TypedReference"};
    case Element::native_int:
      return {"IntPtr", "nint"};
    case Element::native_uint:
      return {"UIntPtr", "nuint"};
    case Element::object:
      return {"Object", "object"};
    case Element::canon:
      return {"__Canon", "__Canon"};
    default:
      if (element < Element::void_type || element > Element::string) {
        throw_damaged("{:#x} is not a kind of type", static_cast<unsigned>(element));
      }
      return first_primitives[static_cast<size_t>(element) - 1];
  }
}

bool is_array(Element element) { return element == Element::array || element == Element::vector; }

bool has_token(Element element) {
  return element == Element::class_type || element == Element::value_type;
}

// A signature has only "by reference". The definition's Param row tells C#'s three kinds apart.
std::string_view reference_keyword(const Metadata& metadata, Token method, uint32_t index) {
  enum : uint32_t { in = 1, out = 2 };
  if (method.table != TableId::method_def) return "ref ";
  const std::optional<uint32_t> row = metadata.parameter_row(method.row, index + 1);
  const uint32_t direction = row ? metadata.cell(column::param_flags, *row) & (in | out) : 0;
  return direction == out ? "out " : direction == in ? "in " : "ref ";
}

}  // namespace

void Speller::name_variables_after(TypeId type) { caller_.of_type = parameters_of(type); }

Speller::Binding Speller::parameters_of(TypeId type) const {
  const TypeNode definition = tree_[tree_.definition_of(type)];
  if (!has_token(definition.element)) return {};
  const Token token = Token::of(definition.value);
  if (token.table != TableId::type_def) return {};
  return {.metadata = modules_.metadata(definition.module), .definition = token};
}

void Speller::spell(TypeId type, TypeStyle style, const Generics& generics) {
  if (++depth_ > Limits::nesting_depth || out_.size() - start_ > Limits::name_length) {
    throw_damaged("a type's name is too long or nested too deeply");
  }
  type = expand_spec(type);
  const TypeNode node = tree_[type];
  switch (node.element) {
    case Element::class_type:
    case Element::value_type:
    case Element::instance:
      spell_named(tree_[tree_.definition_of(type)], tree_.arguments_of(type), style, generics);
      break;
    case Element::type_variable:
      spell_variable(generics.of_type, node.value, "!", style, generics);
      break;
    case Element::method_variable:
      spell_variable(generics.of_method, node.value, "!!", style, generics);
      break;
    case Element::variable_by_row:
      if (const Metadata* metadata = modules_.metadata(node.module)) {
        out_ << metadata->string(column::generic_param_name, node.value);
      } else {
        spell_missing(node.module, {TableId::generic_param, node.value});
      }
      break;
    case Element::by_ref:
      out_ << "ref ";
      spell(type + 1, style, generics);
      break;
    case Element::pointer:
      spell(type + 1, style, generics);
      out_ << '*';
      break;
    case Element::array:
    case Element::vector:
      spell_array(type, style, generics);
      break;
    case Element::function_pointer:
      out_ << "delegate*<";
      for (TypeId parameter = tree_[type + 1].end; parameter < node.end;
           parameter = tree_[parameter].end) {
        spell(parameter, TypeStyle::brief, generics);
        out_ << ", ";
      }
      spell(type + 1, TypeStyle::brief, generics);
      out_ << '>';
      break;
    default:
      if (style == TypeStyle::qualified) {
        out_ << "System." << primitive_of(node.element).name;
      } else {
        out_ << primitive_of(node.element).brief;
      }
  }
  --depth_;
}

TypeId Speller::expand_spec(TypeId type) {
  const TypeNode node = tree_[type];
  if (!has_token(node.element) || Token::of(node.value).table != TableId::type_spec) return type;
  const Metadata* metadata = modules_.metadata(node.module);
  if (metadata == nullptr) return type;
  Cursor cursor(metadata->blob(column::type_spec_signature, Token::of(node.value).row));
  return tree_.read(cursor, ModuleScope::of(node.module));
}

void Speller::spell_named(TypeNode definition, TypeList arguments, TypeStyle style,
                          const Generics& generics) {
  if (!has_token(definition.element)) throw_damaged("a generic instance has no definition");
  TypeId next = arguments.first;
  const auto spell_argument = [&](unsigned) {
    spell(std::exchange(next, tree_[next].end), TypeStyle::brief, generics);
  };
  const Token token = Token::of(definition.value);
  const Metadata* metadata = modules_.metadata(definition.module);
  if (metadata == nullptr) {
    spell_missing(definition.module, token);
    const std::string_view nameless[] = {""};
    spell_type({.nest = nameless}, style, arguments.count, spell_argument, out_);
    return;
  }

  constexpr size_t deepest_nest = 32;
  std::array<std::string_view, deepest_nest> nest;
  size_t outermost = nest.size();
  unsigned arity = 0;
  Metadata::TypeLevel level{.enclosing = token};
  while (level.enclosing) {
    if (outermost == 0) throw_damaged("type {:#010x} is nested too deeply", token.value());
    level = metadata->type_level(*level.enclosing);
    nest[--outermost] = level.name;
    if (arguments.count == 0) arity += arity_of(level.name);
  }
  const TypeName name{level.name_space, std::span(nest).subspan(outermost)};
  if (arity > 0 && token.table == TableId::type_def) {
    const auto parameter = [&](unsigned i) { out_ << metadata->generic_parameter(token, i); };
    spell_type(name, style, arity, parameter, out_);
  } else {
    spell_type(name, style, arguments.count, spell_argument, out_);
  }
}

// C# puts the outermost array's brackets first: int[][,] is a vector of int[,].
void Speller::spell_array(TypeId type, TypeStyle style, const Generics& generics) {
  TypeId element = type;
  while (is_array(tree_[element].element)) ++element;
  const bool is_named = has_token(tree_[tree_.definition_of(element)].element);
  spell(element, is_named ? style : TypeStyle::brief, generics);
  for (; type < element; ++type) spell_array_rank(tree_[type].value, out_);
}

void Speller::spell_variable(const Binding& binding, uint32_t index, std::string_view sigil,
                             TypeStyle style, const Generics& generics) {
  if (index < binding.arguments.count) {
    spell(tree_.at(binding.arguments, index), style, *generics.outer);
    return;
  }
  const std::string_view name =
      binding.metadata ? binding.metadata->generic_parameter(binding.definition, index) : "";
  if (name.empty()) {
    out_ << sigil << index;
  } else {
    out_ << name;
  }
}

void Speller::spell_missing(uint32_t module, Token token) {
  out_ << modules_.assembly_name(module) << "!0x" << HexDigits{token.value(), 8};
}

TypeId Speller::owner_of(const MemberUse& member, const Metadata& metadata) {
  Token owner = member.token;
  if (owner.table == TableId::member_ref) {
    owner = metadata.token(column::member_parent, owner.row, CodedIndex::member_ref_parent);
  }
  if (owner.table == TableId::method_def || owner.table == TableId::field) {
    owner = {TableId::type_def, metadata.declaring_type(owner)};
  }
  return expand_spec(tree_.add_token(member.module, owner));
}

Speller::Binding Speller::spell_owner(const MemberUse& member, const Metadata* metadata) {
  if (!member.owner && metadata == nullptr) return {};
  const TypeId owner = member.owner ? *member.owner : owner_of(member, *metadata);
  const TypeNode node = tree_[owner];
  if (has_token(node.element) && Token::of(node.value).table == TableId::module_ref) return {};
  type(owner);
  out_ << '.';
  Binding binding = parameters_of(owner);
  binding.arguments = tree_.arguments_of(owner);
  return binding;
}

void Speller::method(const MemberUse& method) {
  const Metadata* metadata = modules_.metadata(method.module);
  const bool is_definition = method.token.table == TableId::method_def;
  const Generics generics{
      .of_type = spell_owner(method, metadata),
      .of_method = {method.method_arguments, is_definition ? metadata : nullptr, method.token},
      .outer = &caller_};
  if (metadata == nullptr) {
    spell_missing(method.module, method.token);
    const std::string_view nameless[] = {""};
    const auto argument = [&](unsigned i) {
      spell_variable(generics.of_method, i, "!!", TypeStyle::brief, generics);
    };
    spell_type({.nest = nameless}, TypeStyle::brief, method.method_arguments.count, argument, out_);
    return;
  }
  out_ << metadata->string(is_definition ? column::method_name : column::member_name,
                           method.token.row);
  spell_parameters(method, *metadata, generics);
}

void Speller::spell_parameters(const MemberUse& method, const Metadata& metadata,
                               const Generics& generics) {
  const bool is_definition = method.token.table == TableId::method_def;
  Cursor cursor(metadata.blob(is_definition ? column::method_signature : column::member_signature,
                              method.token.row));
  const MethodShape shape = MethodShape::read(cursor);
  if (shape.generic_count > UINT16_MAX) cursor.fail("too many generic parameters");
  if (shape.generic_count > 0) {
    const auto argument = [&](unsigned i) {
      spell_variable(generics.of_method, i, "!!", TypeStyle::brief, generics);
    };
    spell_list(shape.generic_count, argument, out_ << '<');
    out_ << '>';
  }
  const ModuleScope scope = ModuleScope::of(method.module);
  tree_.read(cursor, scope);  // the return type
  out_ << '(';
  for (uint32_t i = 0; i < shape.parameter_count; ++i) {
    if (i > 0) out_ << ", ";
    TypeId parameter = tree_.read(cursor, scope);
    if (tree_[parameter].element == Element::by_ref) {
      out_ << reference_keyword(metadata, method.token, i);
      ++parameter;
    }
    spell(parameter, TypeStyle::brief, generics);
  }
  if (shape.is_vararg) out_ << (shape.parameter_count > 0 ? ", " : "") << "__arglist";
  out_ << ')';
}

void Speller::field(const MemberUse& field) {
  const Metadata* metadata = modules_.metadata(field.module);
  spell_owner(field, metadata);
  if (metadata == nullptr) return spell_missing(field.module, field.token);
  const bool is_definition = field.token.table == TableId::field;
  out_ << metadata->string(is_definition ? column::field_name : column::member_name,
                           field.token.row);
}

void spell_method_definition(const Metadata& metadata, uint32_t token, Text& out) {
  const SingleModule module(metadata);
  TypeTree tree;
  Speller(module, tree, out).method({.token = {TableId::method_def, Token::of(token).row}});
}

}  // namespace aotscope::clr
