#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "image/method_tables.h"
#include "isa/cpu.h"

namespace aotscope {

struct UnwindTable;

// What a CIE says about running the programs of its FDEs.
struct CfiParameters {
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_address_column = 0;
  bool signal_frame = false;
  Bytes initial_program;
};

// Runs the initial program and then `program`, and appends the rules for a range of code.
void run_cfi_program(const Cpu& cpu, const CfiParameters& parameters, Bytes program,
                     OffsetRange code, UnwindTable& out);

}  // namespace aotscope
