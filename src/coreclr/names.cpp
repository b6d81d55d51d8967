#include "coreclr/names.h"

#include "base/limits.h"

namespace aotscope::coreclr {
namespace {

using clr::Element;

// What `spell` writes, or nothing if it fails. A small dump often lacks a part of a name.
template <typename Spell>
std::string spelled(Spell spell) {
  Text name;
  try {
    spell(name);
  } catch (const Error&) {
    return {};
  }
  return name.str();
}

// Types share their arguments, so a few of them can make a tree of any size.
void check_growth(const clr::TypeTree& tree, unsigned depth) {
  if (depth > Limits::nesting_depth || tree.size() > Limits::name_length / 8) {
    throw_damaged("a type's name is too long or nested too deeply");
  }
}

}  // namespace

clr::TypeId Names::add_type(clr::TypeTree& tree, TypeHandle type, unsigned depth) const {
  check_growth(tree, depth);
  constexpr uint64_t type_desc_tag = 2;
  if ((type.value & type_desc_tag) != 0) {
    const ProcessAddress description(type.value - type_desc_tag);
    const auto element = static_cast<Element>(clr_.memory.u8(description));
    if (element != Element::pointer && element != Element::by_ref) {
      throw_unusable("a type variable or a function pointer has no name");
    }
    const TypeHandle pointee(clr_.memory.u64(description + clr_.layout.type.pointee));
    return tree.add({element}, [&] { add_type(tree, pointee, depth + 1); });
  }

  const TypeInfo info(clr_, type);

  if (info.is_array()) {
    const uint32_t rank = info.rank();
    return tree.add({rank == 0 ? Element::vector : Element::array, Assemblies::none, rank},
                    [&] { add_type(tree, info.element_type(), depth + 1); });
  }
  const uint32_t module = assemblies_.index_of(info.module());
  if (info.is_string() && assemblies_.metadata(module) == nullptr) {
    return tree.add({Element::string}, [] {});
  }
  const clr::Token token{clr::TableId::type_def, info.row()};
  const std::vector<TypeHandle> arguments = info.arguments();
  if (arguments.empty()) return tree.add_token(module, token);
  return tree.add_instance(module, token, arguments.size(),
                           [&](uint32_t i) { add_type(tree, arguments[i], depth + 1); });
}

// A dynamic method's signature has type handles where others have tokens.
clr::TypeId Names::add_signature_type(clr::TypeTree& tree, Cursor& cursor, unsigned depth) const {
  check_growth(tree, depth);
  constexpr Element type_handle{0x21};
  const auto element = static_cast<Element>(cursor.u8());
  if (element == type_handle) return add_type(tree, TypeHandle(cursor.u64()), depth + 1);
  if (element == Element::pointer || element == Element::by_ref || element == Element::vector) {
    return tree.add({element}, [&] { add_signature_type(tree, cursor, depth + 1); });
  }
  if (element > Element::string && element != Element::native_int &&
      element != Element::native_uint && element != Element::object) {
    throw_unusable("a dynamic signature has a type that is not spelled");
  }
  return tree.add({element}, [] {});
}

void Names::spell_dynamic_method(const MethodInfo& method, Text& out) const {
  const std::string name = method.dynamic_name();
  out << (name.empty() ? "dynamic_method" : name) << spelled([&](Text& parameters) {
    clr::TypeTree tree;
    Cursor cursor(method.dynamic_signature());
    const uint32_t count = clr::MethodShape::read(cursor).parameter_count;
    add_signature_type(tree, cursor);  // the return type
    clr::Speller speller(assemblies_, tree, parameters);
    const auto parameter = [&](unsigned) {
      speller.type(add_signature_type(tree, cursor), clr::TypeStyle::brief);
    };
    clr::spell_list(count, parameter, parameters << '(');
    parameters << ')';
  });
}

void Names::spell_method(const MethodInfo& method, bool with_arguments, Text& out) const {
  if (method.is_dynamic()) return spell_dynamic_method(method, out);
  const std::optional<uint32_t> token = method.token();
  if (!token) return;
  const TypeInfo owner(clr_, method.owner());
  clr::TypeTree tree;
  clr::MemberUse use{assemblies_.index_of(owner.module()), clr::Token::of(*token)};
  if (with_arguments) {
    if (owner.is_generic()) use.owner = add_type(tree, method.owner());
    use.method_arguments.first = tree.size();
    for (const TypeHandle argument : method.arguments()) {
      add_type(tree, argument);
      ++use.method_arguments.count;
    }
  }
  clr::Speller(assemblies_, tree, out).method(use);
}

const std::string& Names::of_type(TypeHandle type) const {
  const auto [slot, is_new] = types_.try_emplace(type.value);
  std::string& name = slot->second;
  if (!is_new) return name;
  name = spelled([&](Text& out) {
    clr::TypeTree tree;
    clr::Speller(assemblies_, tree, out).type(add_type(tree, type));
  });
  if (!name.empty()) return name;
  name = spelled([&](Text& out) {
    const TypeInfo info(clr_, type);
    if (!info.is_generic()) return;
    const clr::Token definition{clr::TableId::type_def, info.row()};
    out << of_token(assemblies_.index_of(info.module()), definition.value());
  });
  return name;
}

std::string Names::of_token(uint32_t module, uint32_t type_token) const {
  return spelled([&](Text& out) {
    clr::TypeTree tree;
    clr::Speller(assemblies_, tree, out).type(tree.add_token(module, clr::Token::of(type_token)));
  });
}

const std::string& Names::of_method(MethodHandle method) const {
  const auto [slot, is_new] = methods_.try_emplace(method.value);
  std::string& name = slot->second;
  for (const bool with_arguments : {true, false}) {
    if (!is_new || !name.empty()) break;
    name = spelled([&](Text& out) { spell_method({clr_, method}, with_arguments, out); });
  }
  return name;
}

std::string Names::of_inherited_method(TypeHandle type, std::string_view module,
                                       uint32_t token) const {
  const clr::Token method = clr::Token::of(token);
  return spelled([&](Text& out) {
    for (unsigned depth = 0; type && depth < Limits::nesting_depth; ++depth) {
      const TypeInfo info(clr_, type);
      const uint32_t index =
          info.is_generic() ? assemblies_.index_of(info.module()) : Assemblies::none;
      const clr::Metadata* metadata = assemblies_.metadata(index);
      if (metadata != nullptr && assemblies_.file_name(index) == module &&
          metadata->declaring_type(method) == info.row()) {
        clr::TypeTree tree;
        return clr::Speller(assemblies_, tree, out).method({index, method, add_type(tree, type)});
      }
      type = info.parent();
    }
  });
}

}  // namespace aotscope::coreclr
