#pragma once

#include <cstdint>

#include "art/oat_file.h"

// A header lies just before each method's code, and says how far back the method's tables are. It
// once had the sizes of the frame and of the code too; those moved into the tables.

namespace aotscope::art {

struct MethodHeader {
  uint32_t code_size = 0;  // 0 where a method's only table is for the interpreter
  uint32_t frame_size = 0;
  // The registers that the prolog saves. On x86 and x64 a further bit stands for the return
  // address.
  uint32_t core_spills = 0;
  uint32_t float_spills = 0;

  // Each runs to the end of the OAT tables, and is empty if the method has none.
  Bytes code_info;
  Bytes inlined_methods;  // 124 to 138
  // For code from the Quick compiler of 064, whose `code_info` says which dex registers were
  // promoted to machine registers.
  Bytes pc_map;
  Bytes reference_map;
};

uint32_t method_header_size(const Version& version);
MethodHeader read_method_header(const OatFile& oat, Rva code);
// `core_spills` without the bit for the return address.
uint32_t saved_registers(const MethodHeader& header, const Cpu& cpu);

}  // namespace aotscope::art
