#include "unwind/x64_unwind.h"

#include "base/cursor.h"
#include "base/error.h"
#include "base/limits.h"
#include "image/unwind_table.h"

namespace aotscope {
namespace {

constexpr Register rsp = 4;

struct Info {
  explicit Info(Bytes unwind)
      : bytes(unwind.named("unwind data")),
        version(bytes.u8(0) & 7),
        has_handler((bytes.u8(0) & 0x18) != 0),
        chained((bytes.u8(0) & 0x20) != 0),
        prolog_size(bytes.u8(1)),
        frame_register(bytes.u8(3) & 15),
        frame_offset((bytes.u8(3) >> 4) * 16U),
        codes(bytes.slice(4, uint64_t{bytes.u8(2)} * 2)) {
    if (version != 1 && version != 2) bytes.fail(0, "unknown version");
  }

  uint32_t size() const { return 4 + static_cast<uint32_t>(codes.size()); }
  // The third field of the runtime function that follows the codes.
  Rva parent() const { return Rva(bytes.u32(align_up(size(), 4) + 8)); }

  Bytes bytes;
  uint8_t version;
  bool has_handler;
  bool chained;
  uint8_t prolog_size;
  Register frame_register;
  uint32_t frame_offset;
  Bytes codes;
};

struct Code {
  enum class Kind : uint8_t { push, allocate, set_frame, save, save_vector, machine_frame, epilog };

  Kind kind;
  std::string_view name;
  uint8_t end;     // of its instruction
  uint8_t number;  // a register, for most
  int64_t amount;  // in bytes
};

Code read_code(Cursor& in, const Info& info) {
  using enum Code::Kind;
  const uint8_t end = in.u8();
  const uint8_t operation = in.peek() & 15;
  const uint8_t operand = in.u8() >> 4;
  const auto near = [&](int64_t scale) { return in.u16() * scale; };
  switch (operation) {
    case 0:
      return {push, "push_nonvol", end, operand, 8};
    case 1:
      return {allocate, "alloc_large", end, 0, operand == 0 ? near(8) : in.u32()};
    case 2:
      return {allocate, "alloc_small", end, 0, operand * 8 + 8};
    case 3:
      return {set_frame, "set_fpreg", end, info.frame_register, info.frame_offset};
    case 4:
      return {save, "save_nonvol", end, operand, near(8)};
    case 5:
      return {save, "save_nonvol_far", end, operand, in.u32()};
    case 6:
      if (info.version == 2) return {epilog, "epilog", end, operand, operand << 8 | end};
      break;
    case 8:
      return {save_vector, "save_xmm128", end, operand, near(16)};
    case 9:
      return {save_vector, "save_xmm128_far", end, operand, in.u32()};
    case 10:
      return {machine_frame, "push_machframe", end, 0, operand == 0 ? 40 : 48};
    // .NET's addition for Unix, where the frame register may be more than 240 bytes above rsp.
    case 11:
      return {set_frame, "set_fpreg_large", end, info.frame_register, int64_t{in.u32()} * 16};
    default:
      break;
  }
  in.fail(format("unknown unwind code {}", operation));
}

std::vector<Code> read_codes(const Info& info) {
  std::vector<Code> codes;
  codes.reserve(info.codes.size() / 2);
  for (Cursor in(info.codes); !in.at_end();) codes.push_back(read_code(in, info));
  return codes;
}

std::string spell_code(const Code& code, const Cpu& cpu) {
  const std::string_view target = cpu.register_name(code.number);
  switch (code.kind) {
    case Code::Kind::push:
      return format("{} {}", code.name, target);
    case Code::Kind::set_frame:
      return format("{} {}=rsp+{:#x}", code.name, target, code.amount);
    case Code::Kind::save:
      return format("{} {} at {:#x}", code.name, target, code.amount);
    case Code::Kind::save_vector:
      return format("{} xmm{} at {:#x}", code.name, code.number, code.amount);
    default:
      return format("{} {:#x}", code.name, code.amount);
  }
}

class PrologFollower {
 public:
  X64Frame frame;
  FrameRules rules = FrameRules::at_entry(cpu_of(Arch::x64));

  // Takes a prolog's codes in the order of their instructions, and calls after(code) for each.
  template <typename After>
  void follow(const Info& info, After after) {
    const std::vector<Code> codes = read_codes(info);
    const int64_t base = base_depth(codes);
    for (size_t index = codes.size(); index-- > 0;) {
      if (codes[index].kind == Code::Kind::epilog) continue;
      take(codes[index], base);
      after(codes[index]);
    }
  }

 private:
  // Saves count from rsp as it is when the frame register is set, or else after the prolog.
  int64_t base_depth(const std::vector<Code>& codes) const {
    if (depth_at_set_frame_) return *depth_at_set_frame_;
    int64_t depth = frame.depth;
    for (size_t index = codes.size(); index-- > 0;) {
      const Code& code = codes[index];
      if (code.kind == Code::Kind::set_frame) break;
      if (code.kind == Code::Kind::machine_frame) depth = code.amount;
      if (code.kind == Code::Kind::push || code.kind == Code::Kind::allocate) depth += code.amount;
    }
    return depth;
  }

  void save(Register number, int64_t slot) {
    if (rules.registers[number].kind != UnwindRule::Kind::unchanged) return;
    rules.registers[number] = UnwindRule::memory(UnwindRule::cfa, slot);
  }

  void take(const Code& code, int64_t base) {
    switch (code.kind) {
      case Code::Kind::push:
        frame.depth += code.amount;
        frame.pushes.push_back({code.number, frame.depth});
        save(code.number, -frame.depth);
        break;
      case Code::Kind::allocate:
        frame.depth += code.amount;
        break;
      case Code::Kind::set_frame:
        depth_at_set_frame_ = frame.depth;
        rules.cfa = UnwindRule::value(code.number, frame.depth - code.amount);
        break;
      case Code::Kind::save:
        save(code.number, code.amount - base);
        break;
      case Code::Kind::machine_frame:
        // The processor pushed ss, rsp, the flags, cs, rip and perhaps an error code.
        frame.depth = code.amount;
        save(rsp, -16);
        rules.return_address = UnwindRule::memory(UnwindRule::cfa, -40);
        rules.signal_frame = true;
        break;
      case Code::Kind::save_vector:
      case Code::Kind::epilog:
        break;
    }
    if (!depth_at_set_frame_) rules.cfa = UnwindRule::value(rsp, frame.depth);
  }

  std::optional<int64_t> depth_at_set_frame_;
};

// The unwind data that `info` chains to, outermost last.
std::vector<Info> read_parents(const Info& info, const WindowsFunction& function) {
  std::vector<Info> parents;
  for (const Info* child = &info; child->chained; child = &parents.back()) {
    if (parents.size() == Limits::nesting_depth || !function.bytes_from) {
      info.bytes.fail(0, "a chain of unwind data has no end");
    }
    parents.emplace_back(function.bytes_from(child->parent()));
  }
  return parents;
}

}  // namespace

WindowsUnwindHeader read_x64_header(Bytes unwind) {
  const Info info(unwind);
  return {.size = info.size(), .has_handler = info.has_handler, .chained = info.chained};
}

void append_x64_layout(const WindowsFunction& function, CodePart::Kind kind, MethodLayout& out) {
  const Info info(function.unwind);
  const uint32_t end = function.offset + static_cast<uint32_t>(function.code.size());
  out.parts.push_back({{function.offset, end}, kind, info.prolog_size});
  if (info.version == 1) return;

  // The first epilog code has the size of all, and a bit for one that ends the function. The others
  // have a distance from that end, or 0 for padding.
  std::optional<uint32_t> size;
  const auto first = static_cast<ptrdiff_t>(out.epilogs.size());
  for (const Code& code : read_codes(info)) {
    if (code.kind != Code::Kind::epilog) break;
    const auto distance = static_cast<uint32_t>(size ? code.amount : (code.number & 1) * code.end);
    size = size.value_or(code.end);
    if (distance > function.code.size()) info.bytes.fail(0, "an epilog is out of place");
    if (distance != 0) out.epilogs.push_back({end - distance, end - distance + *size});
  }
  std::ranges::sort(out.epilogs.begin() + first, out.epilogs.end(), {}, &OffsetRange::start);
}

void append_x64_rules(const WindowsFunction& function, UnwindTable& out) {
  const Info info(function.unwind);
  if (info.prolog_size > function.code.size()) {
    info.bytes.fail(1, "the prolog is longer than its function");
  }
  const auto note = [&](uint32_t offset, std::string_view scope, const Code& code) {
    if (!out.wants_codes) return;
    out.codes.push_back({offset, format("{}: {}", scope, spell_code(code, cpu_of(Arch::x64)))});
  };

  PrologFollower prolog;
  const std::vector<Info> parents = read_parents(info, function);
  for (size_t index = parents.size(); index-- > 0;) {
    prolog.follow(parents[index], [&](const Code& code) { note(function.offset, "parent", code); });
  }
  out.set(function.offset, prolog.rules);
  prolog.follow(info, [&](const Code& code) {
    // Past the prolog every code is in force, whatever offset it has.
    const uint32_t offset = function.offset + std::min(code.end, info.prolog_size);
    note(offset, "prolog", code);
    out.set(offset, prolog.rules);
  });
  append_x64_epilogs(function, info.prolog_size, prolog.frame, prolog.rules, out);
  out.end_at(function.offset + static_cast<uint32_t>(function.code.size()));
}

}  // namespace aotscope
