#pragma once

#include <optional>

#include "coreclr/instance.h"

// The runtime knows all managed code by a trie over addresses: five levels of 256 pointers, the
// last of which lead to the ranges that touch one 128 KiB chunk. A range is a ReadyToRun image, a
// heap of JIT code, or stubs.
//
// A heap's nibble map has four bits for each 32 bytes: 0, or where among them a method starts. From
// .NET 10 on, a word of the map that one method covers wholly holds that method's offset instead.

namespace aotscope::coreclr {

struct CodeRange {
  ProcessAddress start;   // what its unwind data's addresses count from
  ProcessAddress heap;    // the runtime's HeapList, if it is JIT code
  ProcessAddress module;  // the runtime's Module, if it is ReadyToRun code
};

// Nothing also where the dump lacks the map's pages, since any number may be asked about.
std::optional<CodeRange> range_at(const Instance& clr, ProcessAddress address);

// The last block of code that starts at or before an address, which may lie past its end.
std::optional<ProcessAddress> block_before(const Instance& clr, ProcessAddress heap,
                                           ProcessAddress address);

}  // namespace aotscope::coreclr
