#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/address.h"

namespace aotscope {

// A pointer that the loader writes: to a place in the same image, or to another's symbol.
struct Fixup {
  Rva field;
  Rva target;               // if it is no import
  std::string_view import;  // the symbol's name
};

inline void sort_fixups(std::span<Fixup> fixups) {
  // Linkers write nearly all of them in order, which a merge sort makes use of.
  std::ranges::stable_sort(fixups, {}, &Fixup::field);
}

// `fixups` is sorted by field. Null if the loader leaves `field` alone.
inline const Fixup* fixup_at(std::span<const Fixup> fixups, Rva field) {
  const auto found = std::ranges::lower_bound(fixups, field, {}, &Fixup::field);
  return found != fixups.end() && found->field == field ? &*found : nullptr;
}

}  // namespace aotscope
