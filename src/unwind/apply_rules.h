#pragma once

#include <optional>
#include <span>

#include "image/registers.h"
#include "image/runtime.h"
#include "image/unwind_table.h"
#include "process/memory.h"

namespace aotscope {

// One thread's stack, as unwind rules read it.
class StackReader {
 public:
  StackReader(const Cpu& cpu, Os os, const Memory& memory, std::optional<Hijack> hijack)
      : cpu_(cpu),
        preserved_(os == Os::windows ? cpu.preserved_on_windows : cpu.preserved_on_unix),
        memory_(memory),
        hijack_(hijack) {}

  // A return address that the runtime replaced reads as it was.
  std::optional<uint64_t> word_at(ProcessAddress address);

  // The caller's registers, with an ip of 0 after a thread's outermost frame. Nothing if a register
  // or a word that the rules need is unknown.
  std::optional<Registers> apply(const FrameRules& rules, std::span<const Bytes> expressions,
                                 const Registers& frame);

  // The last word that was asked for and absent.
  std::optional<ProcessAddress> absent() const { return absent_; }
  // Without the authentication code that arm64 may keep in its high bits.
  ProcessAddress code_address(uint64_t word) const;

 private:
  struct Step;
  std::optional<uint64_t> evaluate(UnwindRule rule, const Step& step);
  std::optional<uint64_t> run_expression(Bytes expression, const Step& step);

  const Cpu& cpu_;
  uint32_t preserved_;
  const Memory& memory_;
  std::optional<Hijack> hijack_;
  // Most reads fall in the piece that the last one did.
  ProcessAddress window_start_;
  Bytes window_;
  std::optional<ProcessAddress> absent_;
};

}  // namespace aotscope
