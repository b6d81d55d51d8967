#pragma once

#include "art/stack_maps.h"

// From OAT 064 to 138 a method's stack maps are rows of fields, whose widths a header gives: in
// bytes at first, then in bits. Beside the rows lie a catalogue of the places that dex registers
// have, and for each row a bitmap of the live registers, followed by their catalogue indices.
// Nothing says how many registers a method has, or which rows are those of catch blocks.

namespace aotscope::art {

void decode_field_tables(const CompiledMethod& method, StackMaps& out);

}  // namespace aotscope::art
