#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/lazy.h"
#include "nativeaot/metadata.h"
#include "nativeaot/module.h"

// A MethodTable is a type at run time: flags, a size, a related type, two counts and a hash; then
// its virtual slots and its interfaces; then 32-bit offsets, some of them optional. It has no name.
// The type map pairs plain types with their metadata, and the others point to their parts.

namespace aotscope::nativeaot {

struct MethodTable {
  enum class Kind : uint8_t { plain, function_pointer, parameterized, generic_definition };
  enum class Element : uint8_t {
    class_type = 0x14,
    interface = 0x15,
    array = 0x17,
    vector = 0x18,
    by_reference = 0x19,
    function_pointer = 0x1b,
  };

  uint32_t flags;
  uint32_t base_size;  // of an object, with its header
  uint64_t related_type;
  uint16_t slot_count;
  uint16_t interface_count;
  uint32_t hash;

  Kind kind() const { return static_cast<Kind>(flags >> 16 & 3); }
  Element element() const { return static_cast<Element>(flags >> 26 & 0x1f); }
  bool is_generic_instance() const { return (flags >> 25 & 1) != 0; }
  // The size of an array's or a string's element, or else 0.
  uint32_t component_size() const { return flags >> 31 != 0 ? flags & 0xffff : 0; }
  bool is_string() const { return element() == Element::class_type && component_size() == 2; }
  // Where the 32-bit offsets start. The first leads to the module's type manager.
  uint64_t offsets_at() const {
    return sizeof(MethodTable) + 8 * uint64_t{slot_count} + 8 * uint64_t{interface_count};
  }
};

// The MethodTables in a program's file. Both arguments must outlive this.
class Types {
 public:
  Types(const Module& module, const Metadata& metadata) : module_(module), metadata_(metadata) {}

  struct Mapped {
    Rva table;
    Handle handle;
  };

  // The type map, by address.
  std::span<const Mapped> mapped() const;
  // Every MethodTable, in order. No table lists them all, so this searches the data.
  std::span<const Rva> all() const;

  MethodTable at(Rva address) const;
  // The metadata of a type, or of the generic type that it instantiates. May be nil.
  Handle definition_of(Rva address) const;
  // A type without metadata is named by its address.
  void spell(Rva address, clr::TypeStyle style, Text& out) const;

 private:
  class Speller;

  // The base type, the element type or the return type. 0 if there is none.
  Rva related_type(Rva address) const;
  Handle handle_of(Rva address) const;
  // Where the offsets that a generic instance or a function pointer type ends in start.
  Rva composition_of(Rva address, const MethodTable& table) const;

  const Module& module_;
  const Metadata& metadata_;
  Lazy<std::vector<Mapped>> mapped_;
  Lazy<std::vector<Rva>> all_;
};

}  // namespace aotscope::nativeaot
