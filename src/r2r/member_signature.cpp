#include "r2r/member_signature.h"

namespace aotscope::r2r {

using clr::ModuleScope;
using clr::read_compressed;
using clr::TableId;

MethodSignature MethodSignature::read(Cursor& cursor, uint32_t module, clr::TypeTree& tree) {
  MethodSignature signature{.flags = read_compressed(cursor)};
  if (signature.flags >= async_variant << 1) cursor.fail("unknown flags in a method signature");
  clr::MemberUse& method = signature.method;
  method.module = signature.has(has_module) ? read_compressed(cursor) : module;
  if (signature.has(has_owner)) method.owner = tree.read(cursor, {method.module, module});
  if (signature.has(by_slot) && !method.owner) cursor.fail("a virtual slot has no owner");
  method.token = {signature.has(by_member_ref) ? TableId::member_ref : TableId::method_def,
                  read_compressed(cursor)};
  if (signature.has(has_arguments)) {
    const uint32_t count = read_compressed(cursor);
    method.method_arguments = tree.read_list(cursor, count, ModuleScope::of(module));
  }
  if (signature.has(constrained)) signature.constraint = tree.read(cursor, ModuleScope::of(module));
  return signature;
}

MethodSignature MethodSignature::read_key(Cursor& cursor, uint32_t module, clr::TypeTree& tree) {
  MethodSignature signature = read(cursor, module, tree);
  if (signature.method.owner && !signature.has(has_module) && !signature.has(by_member_ref)) {
    signature.method.module = tree[tree.definition_of(*signature.method.owner)].module;
  }
  return signature;
}

void MethodSignature::spell(clr::Speller& speller, Text& out) const {
  if (has(by_slot)) {
    speller.type(*method.owner);
    out << ".<slot " << method.token.row << '>';
  } else {
    speller.method(method);
  }
  if (has(async_variant)) out << " [async]";
  if (has(unboxing_stub)) out << " [unboxing]";
  if (constraint) {
    out << " [on ";
    speller.type(*constraint, clr::TypeStyle::brief);
    out << ']';
  }
}

clr::MemberUse read_field_signature(Cursor& cursor, uint32_t module, clr::TypeTree& tree) {
  enum : uint32_t { by_member_ref = 0x10, has_owner = 0x40 };
  const uint32_t flags = read_compressed(cursor);
  if ((flags & ~(by_member_ref | has_owner)) != 0)
    cursor.fail("unknown flags in a field signature");
  clr::MemberUse field{.module = module};
  if ((flags & has_owner) != 0) field.owner = tree.read(cursor, ModuleScope::of(module));
  field.token = {(flags & by_member_ref) != 0 ? TableId::member_ref : TableId::field,
                 read_compressed(cursor)};
  return field;
}

}  // namespace aotscope::r2r
