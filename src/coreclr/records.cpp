#include "coreclr/records.h"

#include <algorithm>
#include <span>

#include "process/register_context.h"

namespace aotscope::coreclr {
namespace {

// How a class of record keeps the registers.
enum class Shape : uint8_t {
  marker,     // it keeps none
  inlined,    // ip, sp and fp, in the frame of the method that makes a P/Invoke
  framed,     // a pointer to the block that a stub pushed
  software,   // a CONTEXT, as of the call that threw
  faulting,   // a CONTEXT, as of the fault
  resumable,  // a pointer to the CONTEXT of an interruption
  hijack,     // a pointer to the block that the replaced return address led to
  helper,     // those of the helper that made the record, which is native code
};

Shape shape_of(std::string_view name) {
  static constexpr std::pair<std::string_view, Shape> shapes[] = {
      {"InlinedCallFrame", Shape::inlined},
      {"PrestubMethodFrame", Shape::framed},
      {"StubDispatchFrame", Shape::framed},
      {"ExternalMethodFrame", Shape::framed},
      {"DynamicHelperFrame", Shape::framed},
      {"CallCountingHelperFrame", Shape::framed},
      {"PInvokeCalliFrame", Shape::framed},
      {"CLRToCOMMethodFrame", Shape::framed},
      {"SoftwareExceptionFrame", Shape::software},
      {"FaultingExceptionFrame", Shape::faulting},
      {"ResumableFrame", Shape::resumable},
      {"RedirectedThreadFrame", Shape::resumable},
      {"HijackFrame", Shape::hijack},
      {"HelperMethodFrame", Shape::helper}};
  for (const auto& [prefix, shape] : shapes) {
    if (name.starts_with(prefix)) return shape;
  }
  return Shape::marker;
}

// The registers that a callee preserves, in the order that the runtime's stubs store them.
std::span<const Register> saved_registers(const Instance& clr, Shape shape) {
  static constexpr Register x64_unix[] = {12, 13, 14, 15, 3, 5};
  static constexpr Register x64_windows[] = {7, 6, 3, 5, 12, 13, 14, 15};
  static constexpr Register arm64[] = {29, 30, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};
  static constexpr Register arm64_helper[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
  if (clr.cpu().arch == Arch::arm64) {
    return shape == Shape::helper ? std::span<const Register>(arm64_helper) : arm64;
  }
  return clr.process.os == Os::windows ? std::span<const Register>(x64_windows) : x64_unix;
}

Registers caller_at(const Instance& clr, ProcessAddress ip_field, ProcessAddress sp) {
  Registers caller{.ip = clr.memory.pointer(ip_field)};
  caller.set(clr.cpu().stack_pointer, sp.value);
  return caller;
}

Registers with_saved(Registers caller, const Instance& clr, std::span<const Register> numbers,
                     ProcessAddress saved) {
  for (const Register number : numbers) {
    caller.set(number, clr.memory.u64(saved));
    saved = saved + pointer_size;
  }
  return caller;
}

Registers context_at(const Instance& clr, ProcessAddress context) {
  return read_windows_context(clr.cpu(), clr.memory.read(context, windows_context_size, "context"));
}

// The context of a call has nothing of use in its scratch registers.
Registers as_caller(Registers context, const Instance& clr) {
  Registers caller{.ip = context.ip};
  caller.set(clr.cpu().stack_pointer, context.sp(clr.cpu()).value);
  for (const Register number : saved_registers(clr, Shape::software)) {
    caller.set(number, context.values[number]);
  }
  return caller;
}

// The registers that may hold a call's result, and where in a hijack's block the first one lies.
std::pair<std::span<const Register>, uint64_t> result_registers(const Instance& clr) {
  static constexpr Register x64_unix[] = {0, 2, 1};
  static constexpr Register x64_windows[] = {0, 1};
  static constexpr Register arm64[] = {0, 1, 2};
  if (clr.cpu().arch == Arch::arm64) return {arm64, 96};
  if (clr.process.os == Os::windows) return {x64_windows, 0};
  return {x64_unix, 0};
}

Registers hijacked_caller(const Instance& clr, ProcessAddress record) {
  const Layout::Record& at = clr.layout.record;
  const ProcessAddress block = clr.memory.pointer(record + at.hijack_block);
  const uint64_t alignment = clr.cpu().arch == Arch::arm64 ? 16 : pointer_size;
  const ProcessAddress sp = at.hijack_sp ? clr.memory.pointer(block + *at.hijack_sp)
                                         : block + align_up(at.hijack_block_size, alignment);
  Registers caller = caller_at(clr, record + at.hijack_ip, sp);
  if (at.hijack_resumes) {
    const auto [results, offset] = result_registers(clr);
    caller = with_saved(caller, clr, results, block + offset);
    caller.interrupted = true;
  }
  return with_saved(caller, clr, saved_registers(clr, Shape::hijack), block + at.hijack_registers);
}

std::optional<Registers> caller_of(const Instance& clr, ProcessAddress record, Shape shape) {
  const Layout::Record& at = clr.layout.record;
  const Memory& memory = clr.memory;
  switch (shape) {
    case Shape::inlined: {
      Registers caller =
          caller_at(clr, record + at.inlined_ip, memory.pointer(record + at.inlined_sp));
      caller.set(clr.cpu().frame_pointer, memory.u64(record + at.inlined_fp));
      return caller;
    }
    case Shape::framed: {
      const ProcessAddress block = memory.pointer(record + at.framed_block);
      return with_saved(caller_at(clr, block + at.block_ip, block + at.block_size), clr,
                        saved_registers(clr, shape), block + at.block_registers);
    }
    case Shape::software:
      return as_caller(context_at(clr, record + at.software_context), clr);
    case Shape::faulting:
      return context_at(clr, record + at.faulting_context);
    case Shape::resumable:
      return context_at(clr, memory.pointer(record + at.resumable_context));
    case Shape::hijack:
      return hijacked_caller(clr, record);
    case Shape::helper:
      return with_saved(
          caller_at(clr, record + at.helper_ip, memory.pointer(record + at.helper_sp)), clr,
          saved_registers(clr, shape), record + at.helper_registers);
    case Shape::marker:
      break;
  }
  return std::nullopt;
}

MethodHandle method_of(const Instance& clr, ProcessAddress record, Shape shape) {
  const Layout::Record& at = clr.layout.record;
  if (shape == Shape::framed) return MethodHandle(clr.memory.u64(record + at.framed_method));
  if (shape != Shape::inlined) return {};
  // The low bits are flags. With the lowest, the rest is the target of an indirect call.
  const uint64_t datum = clr.memory.u64(record + at.inlined_method);
  return MethodHandle((datum & 1) != 0 ? 0 : datum & ~(pointer_size - 1));
}

}  // namespace

std::optional<TransitionRecord> read_record(const Instance& clr, ProcessAddress address) {
  const auto& classes = clr.layout.record.classes;
  const auto known = classes.find(clr.memory.u64(address));
  TransitionRecord record{address, known == classes.end() ? "Frame" : known->second};
  const Shape shape = shape_of(record.name);
  record.caller = caller_of(clr, address, shape);
  if (record.caller && !record.caller->ip) {
    if (shape == Shape::inlined) return std::nullopt;
    record.caller.reset();
  }
  record.method = method_of(clr, address, shape);
  record.threw = shape == Shape::software || shape == Shape::faulting;
  return record;
}

}  // namespace aotscope::coreclr
