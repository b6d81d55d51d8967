#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nativeaot/metadata.h"

// The compiler's symbols are the only record of which instantiation a generic body is for:
//
//     app_Shop_Shelf_1<System___Canon__Int32>__Put<Double>
//
// Every other mark in a name has become an underscore, so a symbol cannot be read alone. It can be
// read against the types that the program's metadata names, mangled in the same way.

namespace aotscope::nativeaot {

class Demangler {
 public:
  Demangler();
  void add(NamedType type);

  // Replaces the generic parameters with the symbol's arguments, if it is that method's symbol.
  void instantiate(std::string_view symbol, MethodName& method) const;
  // A name without a signature, which views `symbol`. Nothing if its type is unknown.
  std::optional<MethodName> method_name(std::string_view symbol) const;

 private:
  const NamedType* take_known_type(std::string_view& text) const;
  std::optional<std::string> take_type(std::string_view& text, unsigned depth) const;
  std::optional<std::vector<std::string>> take_arguments(std::string_view& text,
                                                         unsigned depth) const;

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, NamedType, Hash, std::equal_to<>> types_;
};

}  // namespace aotscope::nativeaot
