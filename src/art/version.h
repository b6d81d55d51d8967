#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace aotscope::art {

// The layouts of a method's header and of its stack maps, which change together.
enum class CodeFormat : uint8_t {
  byte_fields,     // 064: whole-byte fields, or the tables of the Quick compiler
  bit_fields,      // 079: bit fields in whole-byte rows
  shared_masks,    // 124: bit-packed rows, and masks in tables of their own
  bit_tables,      // 170: eight self-describing tables
  flagged_tables,  // 183: a bitmap says which tables are present
  sized_tables,    // 195: the code's size moves in, and the method header is one word
};

// One released version of the OAT format.
struct Version {
  uint16_t number;
  std::string_view android;
  CodeFormat code;
  // Each dex record ends with the offsets of this many maps from dex indices to .bss slots.
  uint8_t bss_maps;
  // An ArtMethod has this many bytes of fixed fields, then this many pointers, then its code's.
  uint8_t method_fields;
  uint8_t method_pointers;

  bool has_dex_inside() const { return number < 124; }
  bool has_inline_class_offsets() const { return number < 79; }
  bool has_record_offset() const { return number >= 131; }
  bool has_interpreter_bridges() const { return number < 170; }
  bool has_critical_trampoline() const { return number >= 183; }
  bool has_nterp() const { return number >= 195; }
  bool counts_class_methods() const { return number >= 195; }
  bool reaches_other_dex_files() const { return number >= 225; }
  bool has_dex_signature() const { return number >= 239; }
  bool has_base_offset() const { return number >= 259; }

  uint32_t entry_point_offset(unsigned pointer_size) const;
  std::string_view class_status_name(int16_t status) const;
};

inline constexpr unsigned oldest_version = 64;

// The version of that number, or else its neighbours, the nearer first.
std::vector<const Version*> versions_near(unsigned number);

}  // namespace aotscope::art
