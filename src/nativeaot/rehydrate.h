#pragma once

#include <cstdint>
#include <vector>

#include "container/address_space.h"

// MethodTables and frozen objects are mostly zeros and pointers, and each pointer would cost a
// relocation. So the compiler stores a program that writes them into a zeroed region at start-up.
// A command is a byte of kind and operand, and copies bytes, skips bytes, or writes pointers, whose
// targets follow it or lie in a table after the last command.

namespace aotscope::nativeaot {

// Its absolute pointers are relative to the image's base.
struct HydratedData {
  Rva address;
  std::vector<uint8_t> contents;
};

// `dehydrated` holds a 32-bit offset to the region to fill. The commands lie from `first` to `end`,
// counted from there.
HydratedData rehydrate(const AddressSpace& memory, Rva dehydrated, uint64_t first, uint64_t end);

}  // namespace aotscope::nativeaot
