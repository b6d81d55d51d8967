#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/address.h"
#include "base/bytes.h"
#include "image/method_tables.h"
#include "isa/cpu.h"

// Windows describes each function by a runtime function, an entry of a sorted table that points to
// unwind data: a header, codes that undo the prolog, and perhaps a handler's address and its data.
// .NET uses the same format on every operating system, for ReadyToRun and JIT code alike.

namespace aotscope {

struct UnwindTable;

struct WindowsUnwindHeader {
  uint32_t size = 0;                        // with the codes, without padding
  std::optional<uint32_t> function_length;  // x64 has it in the runtime function instead
  bool has_handler = false;                 // its address is at the next multiple of 4
  bool chained = false;                     // the code runs in a frame that other code set up
};

// For x64, arm64 and arm.
WindowsUnwindHeader read_windows_unwind_header(Arch arch, Bytes unwind);

struct WindowsFunction {
  Arch arch = Arch::x64;
  Bytes unwind;         // may run on past its end
  uint32_t packed = 0;  // arm64 and arm: the entry's second word, if its low 2 bits are not 0
  Bytes code;           // exactly the function's. x64 epilogs are known by their code alone
  uint32_t offset = 0;  // the code offset of its first instruction
  // Reads the image, for the unwind data that x64 chains to.
  std::function<Bytes(Rva)> bytes_from;
};

// The length of a function with packed unwind data.
uint32_t packed_function_length(Arch arch, uint32_t packed);

// Appends a part, with its prolog size, and the epilogs that the unwind data lists.
void append_windows_layout(const WindowsFunction& function, CodePart::Kind kind, MethodLayout& out);
// Appends rules that are right at every instruction.
void append_windows_rules(const WindowsFunction& function, UnwindTable& out);

}  // namespace aotscope
