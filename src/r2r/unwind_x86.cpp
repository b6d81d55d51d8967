#include "r2r/unwind_x86.h"

#include "base/error.h"
#include "image/unwind_table.h"

namespace aotscope::r2r {
namespace {

using clr::X86Header;

constexpr Register ebx = 3;
constexpr Register esp = 4;
constexpr Register ebp = 5;
constexpr Register esi = 6;
constexpr Register edi = 7;
constexpr uint8_t push_opcode = 0x50;
constexpr uint8_t pop_opcode = 0x58;

// DWARF for (ebp & -8) - 4, - 8 and - 12: where a frame that aligns esp saves its registers.
constexpr uint8_t aligned_slots[3][7] = {{0x75, 0, 0x09, 0xf8, 0x1a, 0x34, 0x1c},
                                         {0x75, 0, 0x09, 0xf8, 0x1a, 0x38, 0x1c},
                                         {0x75, 0, 0x09, 0xf8, 0x1a, 0x3c, 0x1c}};

bool uses_ebp(const X86Header& header) {
  return header.has(X86Header::ebp_frame) || header.has(X86Header::double_aligned);
}

void note(UnwindTable& out, uint32_t offset, std::string_view action, std::string_view operand) {
  if (out.wants_codes) out.codes.push_back({offset, format("{} {}", action, operand)});
}

// The end of the instruction that makes room for the locals. Stack probes may come before it.
uint32_t allocation_end(Bytes prolog, uint32_t offset, uint32_t frame_size) {
  if (frame_size == 4 && prolog.has(offset, 1) && prolog.u8(offset) == push_opcode) {
    return offset + 1;
  }
  for (; prolog.has(offset, 2); ++offset) {
    switch (prolog.u16(offset)) {
      case 0xec83:
        return offset + 3;  // sub esp
      case 0xec81:
        return offset + 6;
      case 0xe08b:
        return offset + 2;  // mov esp, eax
      default:
        break;
    }
  }
  return static_cast<uint32_t>(prolog.size());
}

// Returns the body's rules.
FrameRules append_prolog(const X86Header& header, Bytes prolog, UnwindTable& out) {
  const Cpu& cpu = cpu_of(Arch::x86);
  FrameRules rules = FrameRules::at_entry(cpu);
  out.set(0, rules);
  uint32_t offset = 0;
  int64_t depth = 4;
  const auto finish = [&](uint32_t size, std::string_view action, std::string_view operand) {
    offset += size;
    if (rules.cfa.base == esp) rules.cfa = UnwindRule::value(esp, depth);
    note(out, offset, action, operand);
    out.set(offset, rules);
  };

  uint32_t saved = header.saved_registers();
  if (uses_ebp(header)) {
    saved &= ~(1U << ebp);
    depth += 4;
    rules.registers[ebp] = UnwindRule::memory(UnwindRule::cfa, -depth);
    finish(1, "push", "ebp");
    rules.cfa.base = ebp;
    finish(2, "set", "ebp");
  }
  const bool aligned = header.has(X86Header::double_aligned);
  if (aligned) finish(3, "align", "esp");
  for (const Register number : {edi, esi, ebx, ebp}) {
    if ((saved >> number & 1) == 0) continue;
    depth += 4;
    rules.registers[number] = UnwindRule::memory(UnwindRule::cfa, -depth);
    if (aligned) {
      rules.registers[number] = {UnwindRule::Kind::expression_memory, 0,
                                 static_cast<int32_t>(out.expressions.size())};
      out.expressions.emplace_back(aligned_slots[(depth - 12) / 4], "expression");
    }
    finish(1, "push", cpu.register_name(number));
  }
  if (header.frame_size != 0 && offset < prolog.size()) {
    depth += header.frame_size;
    finish(allocation_end(prolog, offset, header.frame_size) - offset, "allocate",
           out.wants_codes ? format("{:#x}", header.frame_size) : "");
  }
  return rules;
}

// The size of an instruction that frees the locals: add, lea or mov to esp. 0 for any other.
uint32_t release_size(Bytes code) {
  switch (code.has(0, 2) ? code.u16(0) : 0) {
    case 0xe58b:
      return 2;
    case 0xc483:
    case 0x658d:
      return 3;
    case 0xc481:
    case 0xa58d:
      return 6;
    default:
      return 0;
  }
}

void append_epilog(const X86Header& header, Bytes code, OffsetRange epilog, FrameRules rules,
                   UnwindTable& out) {
  note(out, epilog.start, "epilog", "");
  for (uint32_t offset = epilog.start; offset < epilog.end;) {
    out.set(offset, rules);
    uint32_t freed = header.frame_size;
    if (const uint8_t opcode = code.u8(offset); (opcode & 0xf8) == pop_opcode) {
      rules.registers[opcode & 7] = {};
      if (rules.cfa.base == (opcode & 7)) rules.cfa.base = esp;
      freed = 4;
      ++offset;
    } else if (const uint32_t size = release_size(code.from(offset))) {
      offset += size;
    } else {
      return;
    }
    if (rules.cfa.base == esp)
      rules.cfa = UnwindRule::value(esp, int64_t{rules.cfa.offset} - freed);
  }
}

void append_body(OffsetRange range, const FrameRules& body, std::span<const PushedBytes> pushed,
                 UnwindTable& out) {
  if (range.start >= range.end) return;
  out.set(range.start, body);
  if (body.cfa.base != esp) return;
  FrameRules rules = body;
  for (auto change = std::ranges::lower_bound(pushed, range.start, {}, &PushedBytes::offset);
       change != pushed.end() && change->offset < range.end; ++change) {
    rules.cfa = UnwindRule::value(esp, int64_t{body.cfa.offset} + change->bytes);
    out.set(change->offset, rules);
  }
}

}  // namespace

void append_x86_rules(const X86Header& header, Bytes code, std::span<const PushedBytes> pushed,
                      UnwindTable& out) {
  const auto length = static_cast<uint32_t>(code.size());
  const FrameRules body = append_prolog(header, code.slice(0, header.prolog_size), out);
  uint32_t covered = header.prolog_size;
  for (const uint32_t start : header.epilog_starts) {
    if (start < covered || start >= length) throw_damaged("GC info: an epilog is out of place");
    append_body({covered, start}, body, pushed, out);
    covered = start + std::min(header.epilog_size, length - start);
    append_epilog(header, code, {start, covered}, body, out);
  }
  append_body({covered, length}, body, pushed, out);
  out.end_at(length);
}

void append_x86_funclet_rules(OffsetRange range, std::span<const PushedBytes> pushed,
                              UnwindTable& out) {
  append_body(range, FrameRules::at_entry(cpu_of(Arch::x86)), pushed, out);
  out.end_at(range.end);
}

}  // namespace aotscope::r2r
