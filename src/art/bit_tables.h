#pragma once

#include "art/stack_maps.h"

// From OAT 170 a method's stack maps are a stream of bits: a few numbers about the frame, then
// eight tables. A table starts with its number of rows and the width of each column, and stores
// every value plus one, so that "none" needs no bits. In place of a table there may be the distance
// back to an equal one, of any method. A number is four bits: up to 11 the value itself, and above
// that how many bytes of value follow.

namespace aotscope::art {

// Fills in what the start of `header.code_info` says.
void read_bit_table_frame(CodeFormat format, MethodHeader& header);

void decode_bit_tables(const CompiledMethod& method, StackMaps& out);

}  // namespace aotscope::art
