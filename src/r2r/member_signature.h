#pragma once

#include <optional>

#include "clr/signature.h"
#include "clr/speller.h"

// ReadyToRun names a method or a field by flags, then optionally its exact owner, then a row
// number, then a method's type arguments.

namespace aotscope::r2r {

struct MethodSignature {
  enum Flag : uint32_t {
    unboxing_stub = 0x01,
    instantiating_stub = 0x02,
    has_arguments = 0x04,
    by_slot = 0x08,  // the number is a virtual slot of the owner, not a row
    by_member_ref = 0x10,
    constrained = 0x20,
    has_owner = 0x40,
    has_module = 0x80,
    async_variant = 0x100,
  };

  uint32_t flags = 0;
  clr::MemberUse method;
  std::optional<clr::TypeId> constraint;

  bool has(Flag flag) const { return (flags & flag) != 0; }

  static MethodSignature read(Cursor& cursor, uint32_t module, clr::TypeTree& tree);
  // As a key of the instance entry points or the PGO data, where a MethodDef with no module of its
  // own belongs to the module that defines its owner.
  static MethodSignature read_key(Cursor& cursor, uint32_t module, clr::TypeTree& tree);

  void spell(clr::Speller& speller, Text& out) const;
};

clr::MemberUse read_field_signature(Cursor& cursor, uint32_t module, clr::TypeTree& tree);

}  // namespace aotscope::r2r
