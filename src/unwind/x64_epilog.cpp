#include <algorithm>
#include <array>

#include "image/unwind_table.h"
#include "isa/decoder.h"
#include "unwind/x64_unwind.h"

// Decoding every instruction would cost a stack walk more than all its other work. The prolog says
// which bytes an epilog must have, so those are searched for instead.

namespace aotscope {
namespace {

constexpr Register rsp = 4;

// The next few bytes of code, with zeros past its end.
using Window = std::array<uint8_t, 8>;

Window window_at(const Bytes& code, size_t offset) {
  if (code.has(offset, sizeof(Window))) return code.read<Window>(offset);
  Window window{};
  std::ranges::copy(code.clipped(offset, sizeof(Window)).span(), window.begin());
  return window;
}

// Each of these returns the size of the instruction that it looks for, or 0 if that is not there.

unsigned match_release(const Window& at) {
  if ((at[0] & 0xfe) != 0x48) return 0;
  if (at[0] == 0x48 && at[2] == 0xc4) return at[1] == 0x83 ? 4 : at[1] == 0x81 ? 7 : 0;  // add rsp
  if ((at[2] >> 3 & 7) != rsp) return 0;
  const unsigned mode = at[2] >> 6;
  if (at[1] == 0x8b && mode == 3) return 3;  // mov rsp, register
  if (at[1] != 0x8d || mode == 0 || mode == 3) return 0;
  return 3 + ((at[2] & 7) == rsp ? 1 : 0) + (mode == 1 ? 1 : 4);  // lea rsp
}

unsigned match_pop(const Window& at, Register number) {
  const uint8_t opcode = 0x58 + number % 8;
  if (number < 8 && at[0] == opcode) return 1;
  if (number >= 8 && at[0] == 0x41 && at[1] == opcode) return 2;
  // APX's popp.
  return at[0] == 0xd5 && at[1] == 0x08 + number / 8 && at[2] == opcode ? 3 : 0;
}

// APX's pop2 and pop2p.
unsigned match_two_pops(const Window& at, Register first, Register second) {
  const bool matches = at[0] == 0x62 && at[4] == 0x8f && (~at[2] >> 3 & 15) == first &&
                       at[5] == 0xc0 + second % 8 && (~at[1] >> 5 & 1) == second / 8;
  return matches ? 6 : 0;
}

unsigned match_exit(const Window& at) {
  if (at[0] == 0xc3) return 1;
  if (at[0] == 0xc2) return 3;
  if (at[0] == 0xeb || ((at[0] == 0xf2 || at[0] == 0xf3) && at[1] == 0xc3)) return 2;
  if (at[0] == 0xe9) return 5;
  const unsigned prefix = (at[0] & 0xf0) == 0x40 ? 1 : at[0] == 0xd5 ? 2 : 0;
  const uint8_t operand = at[prefix + 1];
  if (at[prefix] != 0xff || (operand >> 3 & 7) != 4) return 0;
  const unsigned mode = operand >> 6;
  const bool has_index = mode != 3 && (operand & 7) == rsp;
  const bool has_no_base = mode == 0 && (at[prefix + (has_index ? 2 : 1)] & 7) == 5;
  return prefix + (has_index ? 3 : 2) + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

// The start of an instruction of an epilog, and how many pushes are still on the stack there.
struct Stop {
  uint32_t offset;
  size_t pushes;
};

// Returns the end of the epilog at `offset`, if there is one. Its first instruction may be the one
// that frees the locals, which is no stop since the body's rules hold there.
std::optional<uint32_t> match_epilog(const Bytes& code, uint32_t offset, const X64Frame& frame,
                                     std::vector<Stop>& stops) {
  const std::vector<X64Frame::Push>& pushes = frame.pushes;
  const Window first = window_at(code, offset);
  unsigned release = match_release(first);
  if (release == 0 && pushes.empty()) {
    // Clang frees one word by popping it into rax or rcx.
    if (frame.depth != 16 || (first[0] & 0xfe) != 0x58) return std::nullopt;
    release = 1;
  }
  offset += release;
  stops.clear();
  for (size_t left = pushes.size(); left > 0; --left) {
    const Window at = window_at(code, offset);
    const Register number = pushes[left - 1].number;
    const unsigned pair = left > 1 ? match_two_pops(at, number, pushes[left - 2].number) : 0;
    const unsigned size = pair != 0 ? pair : match_pop(at, number);
    if (size == 0) return std::nullopt;
    stops.push_back({offset, left});
    offset += size;
    if (pair != 0) --left;
  }
  const unsigned exit = match_exit(window_at(code, offset));
  if (exit == 0 || !code.has(offset, exit)) return std::nullopt;
  stops.push_back({offset, 0});
  return offset + exit;
}

// The first instruction boundary at or after `offset`, given an earlier one.
uint32_t next_boundary(const Bytes& code, uint32_t boundary, uint32_t offset) {
  thread_local Decoder decoder(InstructionSet::x64);
  decoder.trim();
  while (boundary < offset) boundary += decoder.decode(code, boundary, Rva())->size;
  return boundary;
}

FrameRules rules_with(std::span<const X64Frame::Push> pushes) {
  FrameRules rules = FrameRules::at_entry(cpu_of(Arch::x64));
  for (const auto& [number, depth] : pushes) {
    rules.cfa = UnwindRule::value(rsp, depth);
    rules.registers[number] = UnwindRule::memory(UnwindRule::cfa, -depth);
  }
  return rules;
}

}  // namespace

void append_x64_epilogs(const WindowsFunction& function, uint32_t body_start, const X64Frame& frame,
                        const FrameRules& body, UnwindTable& out) {
  if (frame.depth == 8 || body.signal_frame || frame.pushes.size() > max_registers) return;
  const Bytes& code = function.code;
  std::array<bool, 256> may_start{};
  for (const int byte : {0x49, 0x41, 0x62, 0xd5, 0x48}) may_start[byte] = true;
  if (frame.pushes.empty()) {
    may_start[0x58] = may_start[0x59] = true;
  } else {
    may_start[0x58 + frame.pushes.back().number % 8] = true;
  }

  std::vector<Stop> stops;
  uint32_t boundary = body_start;
  for (uint32_t offset = body_start; offset < code.size(); ++offset) {
    if (!may_start[code.u8(offset)]) continue;
    const std::optional<uint32_t> end = match_epilog(code, offset, frame, stops);
    if (!end) continue;
    // The two or three bytes of `pop rbp; ret` and the like also occur inside other instructions.
    if (stops.back().offset - offset < 3 && !(*end == code.size() && code.u8(*end - 1) == 0xc3)) {
      boundary = next_boundary(code, boundary, offset);
      if (boundary != offset) continue;
    }
    boundary = *end;
    for (const Stop& stop : stops) {
      out.set(function.offset + stop.offset,
              rules_with(std::span(frame.pushes).first(stop.pushes)));
    }
    out.set(function.offset + *end, body);
    offset = *end - 1;
  }
}

}  // namespace aotscope
