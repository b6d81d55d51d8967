#pragma once

#include <vector>

#include "art/stack_maps.h"
#include "image/method_tables.h"

// A stack map gives the dex pc of the instruction that ends at its offset, and nothing gives that
// of any other instruction. ART's own DWARF lets each map stand for all the code since the map
// before it, and so does this: the answer is exact wherever a frame can stop, and near elsewhere.

namespace aotscope::art {

// From `start` to the next stretch, `map` stands for the code.
struct Stretch {
  uint32_t start;
  const StackMaps::Entry* map;
};

// Where in the bytecode each part of a method's code comes from.
struct Places {
  MethodHeader header;
  StackMaps maps;
  std::vector<Stretch> stretches;

  // Code that was compiled for a native debugger has a map at the start of each statement instead.
  void read(const CompiledMethod& method, bool maps_are_starts);
  // The map that stands for the code at an offset, or null.
  const StackMaps::Entry* map_at(uint32_t offset) const;
};

// Appends a clause for each handler of each run of stretches that one try block covers.
void append_clauses(const dex::DexFile& dex, uint32_t method, const Places& places,
                    std::vector<Clause>& out);

}  // namespace aotscope::art
