#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/address.h"
#include "isa/cpu.h"

namespace aotscope {

// The general registers of one frame, as far as they are known.
struct Registers {
  ProcessAddress ip;
  // `ip` is the instruction that was about to run, and not a return address.
  bool interrupted = false;
  uint32_t known = 0;  // a bit for each of `values`
  std::array<uint64_t, max_registers> values{};

  std::optional<uint64_t> get(unsigned number) const {
    if (number >= max_registers || (known >> number & 1) == 0) return std::nullopt;
    return values[number];
  }
  void set(Register number, uint64_t value) {
    values.at(number) = value;
    known |= 1U << number;
  }
  // 0 if unknown.
  ProcessAddress sp(const Cpu& cpu) const {
    return ProcessAddress(get(cpu.stack_pointer).value_or(0));
  }
  // An address inside the instruction that the frame is at: for a caller, its call.
  ProcessAddress instruction() const { return interrupted ? ip : ip - 1; }
};

}  // namespace aotscope
