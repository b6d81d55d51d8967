#pragma once

#include <optional>
#include <string>

#include "coreclr/instance.h"
#include "image/runtime.h"

// An object is a pointer to its MethodTable and then its fields, or for a string or an array its
// length and its elements. The word before it holds its lock or hash code, in the upper half.
// Objects follow one another in the heap, but for the zeroed space that threads allocate from.

namespace aotscope::coreclr {

std::optional<ObjectSummary> object_at(const Instance& clr, ProcessAddress object);
// Looks back a bounded way, so an address deep inside a large array has no answer.
std::optional<ProcessAddress> object_around(const Instance& clr, ProcessAddress address);
// Nothing unless a string is there, with its first `longest` characters.
std::optional<std::string> string_at(const Instance& clr, ProcessAddress object, uint32_t longest);
// The same, from the address of its first character.
std::optional<std::string> string_of_characters(const Instance& clr, ProcessAddress characters,
                                                uint32_t longest);
ExceptionObject exception_at(const Instance& clr, ProcessAddress object);

}  // namespace aotscope::coreclr
