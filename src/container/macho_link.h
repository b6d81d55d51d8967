#pragma once

#include <cstdint>
#include <span>

#include "base/address.h"
#include "base/bytes.h"
#include "isa/cpu.h"

namespace aotscope {

// Does a linker's work on one section of a Mach-O object, leaving every section where the object
// put it. `symbols` is the object's symbol table, in which an undefined symbol has the value 0.
void apply_macho_relocations(Arch arch, Bytes relocations, Bytes symbols, Rva address,
                             std::span<uint8_t> contents);

}  // namespace aotscope
