#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace aotscope {

// A C++ symbol as programmers write it. Nothing if it is not mangled, or is too large to spell.
// Microsoft's symbols give the qualified name alone, as the procedures in a PDB do.
std::optional<std::string> demangle(std::string_view symbol);

}  // namespace aotscope
