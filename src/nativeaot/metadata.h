#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cursor.h"
#include "base/text.h"
#include "clr/spelling.h"

// NativeAOT keeps no ECMA-335 metadata. What reflection and stack traces need is one blob of
// records, whose fields are NativeFormat integers. A field that names another record holds its
// offset, with its kind in the low bits if several kinds may stand there. A list is a count, then
// its items.

namespace aotscope::nativeaot {

inline constexpr uint32_t highest_array_rank = 32;

struct Handle {
  enum class Kind : uint8_t {
    none = 0,
    array = 0x01,
    by_reference = 0x02,
    string = 0x1a,
    function_pointer = 0x25,
    method_variable = 0x2c,
    modified_type = 0x2d,
    namespace_definition = 0x2f,
    namespace_reference = 0x30,
    pointer = 0x32,
    vector = 0x37,
    assembly_definition = 0x38,
    assembly_reference = 0x39,
    type_definition = 0x3a,
    instantiation = 0x3c,
    type_reference = 0x3d,
    type_specification = 0x3e,
    type_variable = 0x3f,
  };

  Kind kind = Kind::none;
  uint32_t offset = 0;

  explicit operator bool() const { return offset != 0; }
};

struct NamedType {
  std::string_view assembly;
  std::string name_space;
  std::vector<std::string_view> nest;  // outermost first

  void spell(clr::TypeStyle style, std::span<const std::string> arguments, Text& out) const;
};

// The arguments are the names of the generic parameters, until something better is known.
struct MethodName {
  NamedType owner;
  std::vector<std::string> type_arguments;
  std::string_view name;
  std::vector<std::string> method_arguments;
  uint32_t signature = 0;
};

class Metadata {
 public:
  Metadata(Bytes blob, unsigned handle_kind_bits) : blob_(blob), kind_bits_(handle_kind_bits) {}

  // The tables outside the blob keep a handle's kind in the high bits.
  Handle from_token(uint32_t token) const;
  // The definition or reference beneath an instantiation.
  Handle generic_type_of(Handle type) const;
  NamedType named_type(Handle type) const;
  std::string_view field_name(uint32_t field) const;

  // From the parts that the stack trace map lists. `generic_names` may be 0.
  MethodName traced_method(Handle owner, uint32_t name, uint32_t signature,
                           uint32_t generic_names) const;
  // From a method that reflection can call, and its type's definition.
  MethodName reflected_method(Handle owner, uint32_t method) const;

  void spell(const MethodName& method, Text& out) const;

 private:
  class SignatureSpeller;

  Cursor record(uint32_t offset) const { return Cursor(blob_, offset); }
  Handle read_handle(Cursor& cursor) const;
  std::string_view string_at(uint32_t offset) const;
  Handle specified(Handle type) const;
  std::vector<std::string> read_strings(Cursor& list) const;
  std::vector<std::string> read_parameter_names(Cursor& list) const;
  std::vector<std::string> type_parameter_names(Handle type) const;

  Bytes blob_;
  unsigned kind_bits_;
};

}  // namespace aotscope::nativeaot
