#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/diagnostics.h"
#include "image/extents.h"
#include "image/image.h"

namespace aotscope {

// "List<int>.Add(int)" gives "List<>.Add". Names that a compiler made, such as "<Main>b__0", stay.
std::string erase_arguments(std::string_view name);

// The names under which the bytes of one image's methods are grouped.
class OwnerNames {
 public:
  // Each is empty if the owner has none.
  struct Names {
    std::string method;
    std::string erased;
    std::string_view generic;
    std::string_view type;  // the outermost one
    std::string_view name_space;
  };

  // Sets only each `method`.
  OwnerNames(const Image& image, Diagnostics& diagnostics, unsigned jobs);
  // Sets the others. With no `namespaces`, a type is told from a namespace by having methods.
  void take_apart(std::span<const std::string> namespaces);

  const Names& of(const ExtentOwner& owner) const;

 private:
  // Calls visit(index, a buffer) for each method and definition, on many threads.
  template <typename Visit>
  void for_each(Visit visit);
  void split(Names& names) const;

  unsigned jobs_;
  Definitions definitions_;
  std::span<const Method> methods_;
  std::vector<Names> names_;  // the methods, the definitions, and an empty one
  std::unordered_set<std::string_view> namespaces_;
  std::unordered_set<std::string_view> types_;
};

}  // namespace aotscope
