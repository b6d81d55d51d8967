#include "unwind/xdata.h"

#include <span>

#include "base/error.h"
#include "image/unwind_table.h"

namespace aotscope {
namespace {

using Kind = XdataStep::Kind;
using Steps = std::span<const XdataStep>;

// Where the two CPUs' headers differ.
struct XdataFormat {
  unsigned unit;  // of lengths and offsets
  unsigned count_position;
  unsigned first_code_position;  // in an epilog's word
  bool has_fragment_bit;
  XdataStep (*read_code)(Cursor&);
  PackedSteps (*unpack)(uint32_t);
};

const XdataFormat& xdata_format(Arch arch) {
  static constexpr XdataFormat arm64{4, 22, 22, false, read_arm64_code, unpack_arm64};
  static constexpr XdataFormat arm{2, 23, 24, true, read_arm_code, unpack_arm};
  return arch == Arch::arm ? arm : arm64;
}

struct Xdata {
  WindowsUnwindHeader header;
  bool fragment = false;
  std::optional<uint32_t> only_epilog;  // the first code of the epilog that ends the function
  Bytes epilogs;
  Bytes codes;
};

Xdata read_xdata(const XdataFormat& format, Bytes unwind) {
  Cursor in(unwind.named("unwind data"));
  const uint32_t word = in.u32();
  if (bit_field(word, 18, 2) != 0) in.fail("unknown version");
  uint32_t epilogs = bit_field(word, format.count_position, 5);
  uint32_t code_words = word >> (format.count_position + 5);
  if (epilogs == 0 && code_words == 0) {
    epilogs = in.u16();
    code_words = in.u16() & 0xff;
  }
  Xdata xdata{.fragment = format.has_fragment_bit && bit_field(word, 22, 1) != 0};
  if (bit_field(word, 21, 1) != 0) {
    xdata.only_epilog = epilogs;
  } else {
    xdata.epilogs = in.take(uint64_t{epilogs} * 4);
  }
  xdata.codes = in.take(uint64_t{code_words} * 4);
  constexpr uint8_t arm64_end_of_own = 0xe5;
  const bool starts_in_frame =
      !format.has_fragment_bit && !xdata.codes.empty() && xdata.codes.u8(0) == arm64_end_of_own;
  xdata.header = {.size = static_cast<uint32_t>(in.position()),
                  .function_length = bit_field(word, 0, 18) * format.unit,
                  .has_handler = bit_field(word, 20, 1) != 0,
                  .chained = xdata.fragment || starts_in_frame};
  return xdata;
}

// A prolog or an epilog. Its offsets count from the start of the function.
struct Scope {
  Steps steps;
  size_t own_count;  // the steps that have instructions here; the rest are in force throughout
  OffsetRange range;
};

Scope measure(Steps steps, bool is_epilog) {
  Scope scope{steps, 0, {}};
  for (const XdataStep& step : steps) {
    if (step.kind == Kind::end_of_own || (step.kind == Kind::end && !is_epilog)) break;
    ++scope.own_count;
    scope.range.end += step.size;
  }
  return scope;
}

// .NET's codes leave out the `bx` of a tail call through a register, though the frame is gone
// there.
bool is_thumb_bx(const WindowsFunction& function, uint32_t offset) {
  return function.arch == Arch::arm && function.code.has(offset, 2) &&
         (function.code.u16(offset) & 0xff87) == 0x4700;
}

// Calls on_prolog(scope), and then on_epilog(scope) for each epilog in order. Returns the length.
template <typename OnProlog, typename OnEpilog>
uint32_t for_each_scope(const WindowsFunction& function, OnProlog on_prolog, OnEpilog on_epilog) {
  const XdataFormat& format = xdata_format(function.arch);
  uint32_t length = 0;
  uint32_t covered = 0;
  const auto prolog = [&](Steps steps, bool fragment) {
    const Scope scope = fragment ? Scope{steps, 0, {}} : measure(steps, false);
    covered = scope.range.end;
    if (covered > length) throw_damaged("unwind data: the prolog is longer than its function");
    on_prolog(scope);
  };
  const auto epilog = [&](Steps steps, std::optional<uint32_t> listed_start) {
    Scope scope = measure(steps, true);
    const uint32_t size = scope.range.end;
    const uint32_t start = listed_start.value_or(length - size);
    // The epilog of a fragment may run on into the next one.
    if (start > length || start < covered) throw_damaged("unwind data: an epilog is out of place");
    covered = start + size;
    scope.range = {start, covered};
    on_epilog(scope);
  };

  if (function.packed != 0) {
    length = packed_function_length(function.arch, function.packed);
    const PackedSteps lists = format.unpack(function.packed);
    prolog(lists.prolog, bit_field(function.packed, 0, 2) == 2);
    if (!lists.epilog.empty()) epilog(lists.epilog, std::nullopt);
    return length;
  }

  const Xdata xdata = read_xdata(format, function.unwind);
  length = *xdata.header.function_length;
  std::vector<XdataStep> steps;
  steps.reserve(16);
  const auto steps_from = [&](uint32_t first_code) -> Steps {
    steps.clear();
    Cursor in(xdata.codes, first_code);
    do {
      // A list that fills the last word may do without its `end`.
      steps.push_back(in.position() == xdata.codes.size() ? XdataStep{"end", Kind::end, 0}
                                                          : format.read_code(in));
    } while (steps.back().kind != Kind::end);
    return steps;
  };
  prolog(steps_from(0), xdata.fragment);
  const auto listed_epilog = [&](uint32_t first_code, std::optional<uint32_t> start) {
    const uint32_t size = measure(steps_from(first_code), true).range.end;
    const uint32_t branch = start ? *start + size : length - 2;
    if (steps.back().size == 0 && size != 0 && is_thumb_bx(function, branch)) steps.back().size = 2;
    epilog(steps, start);
  };
  if (xdata.only_epilog) listed_epilog(*xdata.only_epilog, std::nullopt);
  for (Cursor in(xdata.epilogs); !in.at_end();) {
    const uint32_t word = in.u32();
    listed_epilog(word >> format.first_code_position, bit_field(word, 0, 18) * format.unit);
  }
  return length;
}

// Follows a frame as it is built, which is from the last code of a list to the first.
class FrameBuilder {
 public:
  explicit FrameBuilder(const Cpu& cpu) : cpu_(cpu), rules_(FrameRules::at_entry(cpu)) {}

  const FrameRules& rules() const { return rules_; }

  void take(const XdataStep& step) {
    switch (step.kind) {
      case Kind::plain:
        depth_ += step.grow;
        if (rules_.cfa.base == cpu_.stack_pointer) set_cfa(cpu_.stack_pointer, depth_);
        if ((step.saved | step.saved_floats) != 0) store(step.saved, step.offset - depth_);
        break;
      case Kind::next_pair:
        // .NET goes on from x27 and x28 to fp and lr.
        store(last_saved_ << 2 & register_run(0, 31), last_slot_ + 16);
        break;
      case Kind::set_frame:
        set_cfa(step.frame_register, depth_ - step.offset);
        break;
      case Kind::sign:
        rules_.signed_return_address = true;
        break;
      case Kind::machine_frame:
        interrupted_at(-depth_);
        break;
      case Kind::context:
        store(register_run(0, cpu_.stack_pointer), 8 - depth_);
        interrupted_at(0x100 - depth_);
        break;
      case Kind::opaque:
        rules_.cfa = {UnwindRule::Kind::undefined};
        break;
      case Kind::end_of_own:
      case Kind::end:
        break;
    }
  }

 private:
  void set_cfa(Register base, int64_t offset) {
    if (rules_.cfa.kind == UnwindRule::Kind::value) rules_.cfa = UnwindRule::value(base, offset);
  }

  void store(uint32_t registers, int64_t slot) {
    last_saved_ = registers;
    last_slot_ = slot;
    for (; registers != 0; registers &= registers - 1, slot += cpu_.pointer_size) {
      const int number = std::countr_zero(registers);
      // Of two saves, the first has the caller's value.
      if (rules_.registers[number].kind != UnwindRule::Kind::unchanged) continue;
      rules_.registers[number] = UnwindRule::memory(UnwindRule::cfa, slot);
      if (number == cpu_.link_register && !rules_.signal_frame) {
        rules_.return_address = rules_.registers[number];
      }
    }
  }

  // The interrupted code's sp is at `slot`, and its pc follows.
  void interrupted_at(int64_t slot) {
    rules_.registers[cpu_.stack_pointer] = UnwindRule::memory(UnwindRule::cfa, slot);
    rules_.return_address = UnwindRule::memory(UnwindRule::cfa, slot + 8);
    rules_.signal_frame = true;
  }

  const Cpu& cpu_;
  FrameRules rules_;
  int64_t depth_ = 0;  // of sp below the CFA
  uint32_t last_saved_ = 0;
  int64_t last_slot_ = 0;
};

// "save_regp_x sp-=0x20 {x19 x20}", "add_fp fp=sp+0x10" or "save_reg {x21} at sp+0x18".
std::string spell_step(const XdataStep& step, const Cpu& cpu) {
  Text text;
  text << step.name;
  if (step.kind == Kind::set_frame) {
    text << ' ' << cpu.register_name(step.frame_register) << "=sp+" << Hex{step.offset};
  }
  if (step.grow != 0) text << " sp-=" << Hex{step.grow};
  if ((step.saved | step.saved_floats) == 0) return text.str();
  std::string_view separator = " {";
  for (unsigned number = 0; number < max_registers; ++number) {
    if ((step.saved >> number & 1) != 0) {
      text << std::exchange(separator, " ") << cpu.register_name(number);
    }
    if ((step.saved_floats >> number & 1) != 0) {
      text << std::exchange(separator, " ") << 'd' << number;
    }
  }
  text << '}';
  if (step.grow == 0) text << " at sp+" << Hex{step.offset};
  return text.str();
}

}  // namespace

uint32_t read_big_endian(Cursor& in, unsigned count) {
  uint32_t value = 0;
  while (count-- > 0) value = value << 8 | in.u8();
  return value;
}

uint32_t packed_function_length(Arch arch, uint32_t packed) {
  return bit_field(packed, 2, 11) * xdata_format(arch).unit;
}

WindowsUnwindHeader read_xdata_header(Arch arch, Bytes unwind) {
  return read_xdata(xdata_format(arch), unwind).header;
}

void append_xdata_layout(const WindowsFunction& function, CodePart::Kind kind, MethodLayout& out) {
  const uint32_t base = function.offset;
  uint32_t prolog_size = 0;
  const uint32_t length = for_each_scope(
      function, [&](const Scope& prolog) { prolog_size = prolog.range.end; },
      [&](const Scope& epilog) {
        out.epilogs.push_back({base + epilog.range.start, base + epilog.range.end});
      });
  out.parts.push_back({{base, base + length}, kind, prolog_size});
  if (!out.epilogs.empty())
    out.epilogs.back().end = std::min(out.epilogs.back().end, base + length);
}

void append_xdata_rules(const WindowsFunction& function, UnwindTable& out) {
  const Cpu& cpu = cpu_of(function.arch);
  const auto note = [&](uint32_t offset, std::string_view scope, const XdataStep& step) {
    if (out.wants_codes)
      out.codes.push_back({offset, format("{}: {}", scope, spell_step(step, cpu))});
  };
  FrameBuilder body(cpu);
  const auto on_prolog = [&](const Scope& prolog) {
    uint32_t offset = function.offset;
    for (size_t index = prolog.steps.size(); index-- > 0;) {
      const XdataStep& step = prolog.steps[index];
      const bool own = index < prolog.own_count;
      if (step.kind != Kind::end) note(offset, own ? "prolog" : "parent", step);
      if (own) offset += step.size;
      body.take(step);
      out.set(offset, body.rules());
    }
  };
  std::vector<UnwindRow> rows;  // of one epilog, from its end
  const auto on_epilog = [&](const Scope& epilog) {
    FrameBuilder frame(cpu);
    uint32_t offset = function.offset + epilog.range.end;
    rows.assign({{offset, body.rules()}});
    for (size_t index = epilog.steps.size(); index-- > 0;) {
      frame.take(epilog.steps[index]);
      if (index >= epilog.own_count) continue;
      offset -= epilog.steps[index].size;
      rows.push_back({offset, frame.rules()});
    }
    for (size_t index = 0; index <= epilog.own_count; ++index) {
      const UnwindRow& row = rows[epilog.own_count - index];
      out.set(row.offset, row.rules);
      if (index < epilog.own_count) note(row.offset, "epilog", epilog.steps[index]);
    }
  };
  const uint32_t length = for_each_scope(function, on_prolog, on_epilog);
  out.end_at(function.offset + length);
}

}  // namespace aotscope
