#pragma once

#include <cstdint>

#include "isa/cpu.h"
#include "support/blob.h"

namespace aotscope::test {

// The least that makes a NativeAOT program for Windows, with each address equal to its file offset.
// Between two native functions it has `method_count` methods. The first is
// Dock.Crane.Lift(Crane[]), with a line table and a catch funclet; the others have no name. Its
// MethodTables and its one string are dehydrated.
struct SyntheticProgram : Blob {
  static constexpr uint32_t method_count = 10;
  static constexpr uint32_t first_method = 0x1040;
  static constexpr uint32_t method_size = 0x20;
  static constexpr uint32_t funclet_offset = 0x18;
  static constexpr uint32_t header = 0x2000;
  static constexpr uint32_t array_element_field = 0x2271;
  static constexpr uint32_t line_row_count = 0x238f;
  static constexpr uint32_t line_documents = 0x2400;
  static constexpr uint32_t dehydrated = 0x2500;
  static constexpr uint32_t crane_type = 0x3000;
  static constexpr uint32_t string = 0x3048;

  static uint32_t record_of(uint32_t method) { return 0x2928 + 0x20 * method; }

  SyntheticProgram(Arch arch, uint16_t header_major);

 private:
  // A NativeFormat integer, in the five-byte form that holds any value.
  SyntheticProgram& number(uint32_t value);
  SyntheticProgram& from(uint32_t position);
  void write_container(Arch arch);
  void write_methods(Arch arch);
  void write_metadata();
  void write_maps();
  void write_dehydrated_data();
  void end_section(uint32_t id, uint32_t start);

  uint16_t major_;
  uint16_t section_count_ = 0;
};

}  // namespace aotscope::test
