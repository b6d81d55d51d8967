#pragma once

#include <optional>

#include "base/address.h"
#include "base/bytes.h"
#include "isa/cpu.h"

// Compilers and linkers write a few stubs that no table describes, always with the same code.
// `code` starts at `address` and may run on.

namespace aotscope::nativeaot {

// The pointer that a linker's stub for an imported function jumps through.
std::optional<Rva> import_stub_cell(Arch arch, Bytes code, Rva address);

// The method of a struct that a stub jumps to, once it has stepped over the box's header.
std::optional<Rva> unboxing_stub_target(Arch arch, Bytes code, Rva address);

}  // namespace aotscope::nativeaot
