#include "clr/debug_info.h"

#include <array>
#include <cstdlib>

#include "base/bit_cursor.h"
#include "base/text.h"
#include "clr/metadata.h"
#include "clr/nibble_reader.h"
#include "clr/signature.h"

namespace aotscope::clr {
namespace {

// The ReadyToRun versions that changed the layout.
enum : unsigned {
  packed_bounds = 16,
  fat_header = 17,
  continuation_variable = 20,
  call_result_variables = 22,
  vector_register_numbers = 26,
};

// IL offsets are stored plus three, which leaves room for three special values.
void set_bound(Bound& bound, uint32_t offset, uint32_t biased_il_offset, uint8_t flags) {
  using enum Bound::Kind;
  constexpr uint32_t bias = 3;
  static constexpr Bound::Kind kinds[] = {epilog, prolog, unmapped, mapped};
  bound.offset = offset;
  bound.bytecode_offset = std::max(biased_il_offset, bias) - bias;
  bound.kind = kinds[std::min(biased_il_offset, bias)];
  bound.flags = flags;
}

constexpr uint8_t flag_if(uint64_t bits, uint64_t mask, Bound::Flag flag) {
  return (bits & mask) != 0 ? flag : 0;
}

// Reads the locations of one method's variables, and spells them.
class LocationReader {
 public:
  LocationReader(NibbleReader& reader, const Cpu& cpu, unsigned version, Text& scratch)
      : reader_(reader), cpu_(cpu), version_(version), out_(scratch) {}

  std::string_view read() {
    enum : uint32_t {
      in_register,
      via_register,
      in_vector_register,
      on_stack,
      via_stack,
      in_two_registers,
      register_then_stack,
      stack_then_register,
      in_two_slots,
      on_fp_stack,
      fixed_vararg,
    };
    out_.clear();
    switch (const uint32_t kind = reader_.read()) {
      case in_register:
        any_register();
        break;
      case via_register:
        out_ << '[';
        any_register();
        out_ << ']';
        break;
      case in_vector_register:
      case on_fp_stack:
        vector_register(reader_.read());
        break;
      case on_stack:
      case in_two_slots:
        stack_slot();
        break;
      case via_stack:
        out_ << '[';
        stack_slot();
        out_ << ']';
        break;
      case in_two_registers:
      case register_then_stack:
        any_register();
        out_ << ':';
        kind == in_two_registers ? any_register() : stack_slot();
        break;
      case stack_then_register: {
        const int32_t offset = reader_.read_signed();
        stack_slot(reader_.read(), offset);
        out_ << ':';
        any_register();
        break;
      }
      case fixed_vararg:
        out_ << "varargs+" << Hex{reader_.read()};
        break;
      default:
        reader_.fail("unknown kind of variable location");
    }
    return out_.view();
  }

 private:
  // The JIT numbers the vector registers after the general ones.
  uint32_t first_vector_register() const {
    const bool by_debugger = version_ >= vector_register_numbers;
    switch (cpu_.arch) {
      case Arch::x64:
        return version_ >= packed_bounds && !by_debugger ? 32 : 16;
      case Arch::arm64:
        return by_debugger ? 33 : 32;
      default:
        return cpu_.registers.size();
    }
  }

  void any_register() {
    const uint32_t number = reader_.read();
    if (number >= first_vector_register()) return vector_register(number);
    out_ << cpu_.register_name(number);
  }

  void vector_register(uint32_t number) {
    const uint32_t first = first_vector_register();
    out_ << (cpu_.arch == Arch::arm64 ? "v"
             : cpu_.arch == Arch::arm ? "s"
                                      : "xmm")
         << (number >= first ? number - first : number);
  }

  void stack_slot() {
    const uint32_t base = reader_.read();
    stack_slot(base, reader_.read_signed());
  }

  void stack_slot(uint32_t base, int64_t offset) {
    if (cpu_.arch == Arch::x86) offset *= 4;
    // A number past the general registers stands for the stack pointer as the prolog leaves it.
    const bool is_ambient = base >= (cpu_.arch == Arch::x64 ? 16 : cpu_.registers.size());
    out_ << cpu_.register_name(is_ambient ? cpu_.stack_pointer : base) << (offset < 0 ? '-' : '+')
         << Hex{static_cast<uint64_t>(std::abs(offset))};
  }

  NibbleReader& reader_;
  const Cpu& cpu_;
  unsigned version_;
  Text& out_;
};

}  // namespace

DebugInfo::DebugInfo(Bytes info, unsigned r2r_version) : version_(r2r_version) {
  NibbleReader sizes(info.named("debug info"));
  uint32_t bounds_size = sizes.read();
  const bool is_fat = bounds_size == 0 && version_ >= fat_header;
  if (is_fat) bounds_size = sizes.read();
  // .NET 10's JIT keeps the bounds from before a profiler rewrote a method, after the others.
  const bool is_rewritten = bounds_size == UINT32_MAX;
  if (is_rewritten) bounds_size = sizes.read();
  const uint32_t original_bounds_size = is_rewritten ? sizes.read() : 0;
  const uint32_t variables_size = sizes.read();
  constexpr int other_fat_parts = 4;
  for (int part = 0; is_fat && part < other_fat_parts; ++part) sizes.read();
  bounds_ = sizes.rest().slice(0, bounds_size);
  variables_ = sizes.rest().slice(uint64_t{bounds_size} + original_bounds_size, variables_size);
}

void DebugInfo::read_bounds(std::vector<Bound>& out) const {
  out.clear();
  if (bounds_.empty()) return;
  NibbleReader reader(bounds_);
  out.resize(reader.read_count());
  uint32_t offset = 0;
  const auto advance = [&](uint64_t step) {
    if (step > UINT32_MAX - offset) reader.fail("a code offset overflows");
    offset += static_cast<uint32_t>(step);
  };
  if (version_ < packed_bounds) {
    for (Bound& bound : out) {
      advance(reader.read());
      const uint32_t il_offset = reader.read();
      const uint32_t source = reader.read();
      set_bound(bound, offset, il_offset,
                flag_if(source, 2, Bound::stack_empty) | flag_if(source, 0x10, Bound::call));
    }
    return;
  }

  const uint32_t step_bits = reader.read() + 1;
  const uint32_t il_bits = reader.read() + 1;
  if (step_bits > 32 || il_bits > 32) reader.fail("a field is wider than 32 bits");
  const unsigned source_bits = version_ >= fat_header ? 3 : 2;
  // The flags for each value of the three source bits.
  static constexpr auto flags_of = [] {
    std::array<uint8_t, 8> flags = {};
    for (unsigned source = 0; source < flags.size(); ++source) {
      flags[source] = flag_if(source, 1, Bound::call) | flag_if(source, 2, Bound::stack_empty) |
                      flag_if(source, 4, Bound::async);
    }
    return flags;
  }();
  const unsigned low_bits = source_bits + step_bits;
  const bool fits_one_read = low_bits + il_bits <= BitCursor::max_width;
  BitCursor bits(reader.rest());
  for (Bound& bound : out) {
    const uint64_t entry = bits.bits(fits_one_read ? low_bits + il_bits : low_bits);
    const uint64_t il_offset = fits_one_read ? entry >> low_bits : bits.bits(il_bits);
    advance((entry & ((uint64_t{1} << low_bits) - 1)) >> source_bits);
    set_bound(bound, offset, static_cast<uint32_t>(il_offset),
              flags_of[entry & ((1U << source_bits) - 1)]);
  }
}

void DebugInfo::read_variables(const Cpu& cpu, std::vector<Variable>& out) const {
  out.clear();
  if (variables_.empty()) return;
  // Numbers count from the lowest of the hidden variables: -1, -2 and so on here, then "unknown".
  constexpr std::string_view hidden[] = {"varargs handle", "return buffer", "generic context",
                                         "continuation", "call result"};
  const uint32_t bias = version_ >= call_result_variables   ? 6
                        : version_ >= continuation_variable ? 5
                                                            : 4;
  NibbleReader reader(variables_);
  thread_local Text scratch;
  LocationReader locations(reader, cpu, version_, scratch);
  out.resize(reader.read_count());
  for (Variable& variable : out) {
    const bool number_first = version_ >= call_result_variables;
    uint32_t number = number_first ? reader.read() : 0;
    const uint32_t start = reader.read();
    const uint32_t length = reader.read();
    if (!number_first) number = reader.read();

    variable.range = {start, start + length};
    variable.kind = Variable::Kind::argument;
    variable.index = number - bias;
    if (number < bias) {
      variable.kind = Variable::Kind::hidden;
      variable.index = bias - 1 - number;
      if (number > 0) variable.name = hidden[variable.index];
      // In place of a length, a call's result has the call's IL offset.
      if (number_first && number == 1) variable.range.end = start;
    }
    variable.location = locations.read();
  }
}

void name_variables(const Metadata& metadata, uint32_t method_token,
                    std::vector<Variable>& variables) {
  const Token method = Token::of(method_token);
  const bool is_definition = method.table == TableId::method_def;
  Cursor signature(metadata.blob(
      is_definition ? column::method_signature : column::member_signature, method.row));
  const MethodShape shape = MethodShape::read(signature);
  const uint32_t first_parameter = shape.has_this ? 1 : 0;
  const Variable* previous = nullptr;
  for (Variable& variable : variables) {
    if (variable.kind != Variable::Kind::argument) continue;
    // A variable's ranges are neighbours.
    if (previous != nullptr && previous->index == variable.index) {
      variable.name = previous->name;
    } else if (variable.index >= first_parameter + shape.parameter_count) {
      variable.kind = Variable::Kind::local;
      variable.index -= first_parameter + shape.parameter_count;
    } else if (variable.index < first_parameter) {
      variable.name = "this";
    } else if (is_definition) {
      const auto row = metadata.parameter_row(method.row, variable.index - first_parameter + 1);
      if (row) variable.name = metadata.string(column::param_name, *row);
      previous = &variable;
    }
  }
}

}  // namespace aotscope::clr
