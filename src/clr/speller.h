#pragma once

#include <string>

#include "base/text.h"
#include "clr/metadata.h"
#include "clr/signature.h"
#include "clr/spelling.h"

namespace aotscope::clr {

// The modules that a signature's indices name.
class ModuleSet {
 public:
  virtual ~ModuleSet() = default;

  // Null if the module's file is missing.
  virtual const Metadata* metadata(uint32_t module) const = 0;
  virtual std::string_view assembly_name(uint32_t module) const = 0;
};

// For tokens of one assembly alone.
class SingleModule final : public ModuleSet {
 public:
  explicit SingleModule(const Metadata& metadata) : metadata_(metadata) {}

  const Metadata* metadata(uint32_t) const override { return &metadata_; }
  std::string_view assembly_name(uint32_t) const override { return metadata_.assembly_name(); }

 private:
  const Metadata& metadata_;
};

// Appends the C# names of types and members that ECMA-335 metadata describes. A token whose module
// is missing reads "Assembly!0x02000012", and a type variable whose owner is unknown "!0" or "!!0".
class Speller {
 public:
  Speller(const ModuleSet& modules, TypeTree& tree, Text& out)
      : modules_(modules), tree_(tree), out_(out), start_(out.size()) {}

  // From now on, type variables take their names from this type's definition.
  void name_variables_after(TypeId type);

  void type(TypeId type, TypeStyle style = TypeStyle::qualified) { spell(type, style, caller_); }
  void method(const MemberUse& method);
  void field(const MemberUse& field);

 private:
  // What the variables in a signature stand for: arguments, or failing those the parameters of
  // `definition`. The arguments' own variables belong to `outer`.
  struct Binding {
    TypeList arguments;
    const Metadata* metadata = nullptr;
    Token definition;
  };
  struct Generics {
    Binding of_type;
    Binding of_method;
    const Generics* outer = nullptr;
  };

  void spell(TypeId type, TypeStyle style, const Generics& generics);
  void spell_named(TypeNode definition, TypeList arguments, TypeStyle style,
                   const Generics& generics);
  void spell_array(TypeId type, TypeStyle style, const Generics& generics);
  void spell_variable(const Binding& binding, uint32_t index, std::string_view sigil,
                      TypeStyle style, const Generics& generics);
  void spell_parameters(const MemberUse& method, const Metadata& metadata,
                        const Generics& generics);
  // Appends "Owner." and returns what the member's type variables stand for.
  Binding spell_owner(const MemberUse& member, const Metadata* metadata);
  void spell_missing(uint32_t module, Token token);
  TypeId owner_of(const MemberUse& member, const Metadata& metadata);
  TypeId expand_spec(TypeId type);
  Binding parameters_of(TypeId type) const;

  const ModuleSet& modules_;
  TypeTree& tree_;
  Text& out_;
  size_t start_;
  unsigned depth_ = 0;
  Generics caller_;
};

// The name of a MethodDef, with its generic parameters by name.
void spell_method_definition(const Metadata& metadata, uint32_t token, Text& out);

}  // namespace aotscope::clr
