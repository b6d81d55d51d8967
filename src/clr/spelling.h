#pragma once

#include <span>
#include <string_view>

#include "base/text.h"

// How .NET names are spelled, whichever metadata they come from:
//
//     Namespace.Outer<int>.Inner.Method<Item>(List<Item>, ref int?, (string, bool))
//
// A declaring type has its namespace and its metadata name. A type among parameters or type
// arguments has no namespace, and uses C#'s keywords and shorthands.

namespace aotscope::clr {

enum class TypeStyle { qualified, brief };

struct TypeName {
  std::string_view name_space;
  std::span<const std::string_view> nest;  // metadata names, outermost first, such as "List`1"
};

// Calls a function without owning it. Cheaper to pass and to compile than std::function.
class ArgumentSpeller {
 public:
  ArgumentSpeller() = default;
  template <typename Spell>
  ArgumentSpeller(const Spell& spell)
      : spell_(&spell),
        call_([](const void* f, unsigned i) { (*static_cast<const Spell*>(f))(i); }) {}

  void operator()(unsigned index) const { call_(spell_, index); }

 private:
  const void* spell_ = nullptr;
  void (*call_)(const void*, unsigned) = nullptr;
};

// `argument(i)` appends type argument i to `out`; it is called once for each, in order. Each type
// in the nest takes as many as its name says, and the innermost takes the rest. With no arguments,
// a generic type reads "Dictionary<,>".
void spell_type(const TypeName& name, TypeStyle style, unsigned argument_count,
                ArgumentSpeller argument, Text& out);

// Appends `count` items with ", " between them.
void spell_list(unsigned count, ArgumentSpeller item, Text& out);

// "[]" for a vector, whose rank is 0; "[*]" or "[,]" for an array with bounds.
void spell_array_rank(uint32_t rank, Text& out);

// "int" for "Int32" and so on. Empty for other types of the System namespace.
std::string_view keyword_for(std::string_view system_type);

// How many type parameters a metadata name declares: 2 for "Dictionary`2".
unsigned arity_of(std::string_view name);

}  // namespace aotscope::clr
