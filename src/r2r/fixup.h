#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "image/image.h"
#include "r2r/modules.h"

// A fixup signature says what the runtime is to put into an import cell, or to check before a
// method may run: a kind, optionally the module of its tokens, then operands that go by the kind.

namespace aotscope::r2r {

struct FixupKind {
  std::string_view name;
  Target::Kind target;
};

// Throws for an unknown kind.
FixupKind fixup_kind(Bytes signature);

// Appends what the fixup stands for, such as a method's name, "new Shop.Cart" or a string literal.
void spell_fixup(Bytes signature, const Modules& modules, Text& out);

// The same without the words that its kind adds: only the type, the method and so on.
std::string fixup_subject(Bytes signature, const Modules& modules);

// The address that a ResumptionStubEntryPoint fixup holds. Nothing for any other kind.
std::optional<uint32_t> resumption_stub_in(Bytes signature);

}  // namespace aotscope::r2r
