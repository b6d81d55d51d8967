#include "nativeaot/runtime.h"

#include <algorithm>
#include <set>

#include "base/escape.h"
#include "base/json.h"
#include "base/limits.h"
#include "nativeaot/debug_header.h"
#include "nativeaot/image.h"

namespace aotscope::nativeaot {
namespace {

// Offsets that no header describes, and that are the same from .NET 8 to 11.
namespace thread_field {
constexpr uint64_t transition_frame_before_next = 24;
constexpr uint64_t hijacked_slot = 104;
constexpr uint64_t hijacked_return_address = 112;
}  // namespace thread_field
namespace exception_field {
constexpr uint64_t message = 8;
constexpr uint64_t inner = 24;
constexpr uint64_t trace = 64;
constexpr uint64_t hresult = 72;
constexpr uint64_t trace_length = 76;
}  // namespace exception_field
constexpr uint64_t thrown_object_in_info = 16;

constexpr std::string_view dispatcher = "System.Runtime.EH.";

class NativeAotRuntime final : public Runtime {
 public:
  NativeAotRuntime(const Process& process, const Memory& memory, const NativeAotImage& image,
                   ProcessAddress base, DebugHeader header, Diagnostics& diagnostics)
      : process_(process),
        memory_(memory),
        image_(image),
        base_(base),
        header_(header),
        diagnostics_(diagnostics) {}

  std::optional<Code> code_at(ProcessAddress) const override { return std::nullopt; }
  std::vector<ManagedThread> threads() const override;
  ExceptionObject exception_at(ProcessAddress object) const override;
  std::optional<ObjectSummary> object_at(ProcessAddress object) const override;
  std::string description() const override {
    return format(".NET {} (NativeAOT)", image_.module().release().dotnet);
  }
  std::string failure() const override;
  std::string type_name(TypeHandle type) const override;
  bool dispatches_exceptions(std::string_view name) const override {
    return name.starts_with(dispatcher);
  }
  bool is_plumbing(std::string_view module, std::string_view name, bool managed) const override;

 private:
  ManagedThread read_thread(ProcessAddress thread) const;
  std::optional<TransitionRecord> read_transition(ProcessAddress thread) const;
  std::string read_string(ProcessAddress string, uint32_t longest) const;
  TypeHandle type_of(ProcessAddress object) const {
    // The collector marks objects in the low bits.
    return TypeHandle(memory_.u64(object) & ~uint64_t{7});
  }
  ProcessAddress crash_record() const;

  const Process& process_;
  const Memory& memory_;
  const NativeAotImage& image_;
  ProcessAddress base_;
  DebugHeader header_;
  Diagnostics& diagnostics_;
};

std::vector<ManagedThread> NativeAotRuntime::threads() const {
  std::vector<ManagedThread> found;
  if (!header_.thread_store) return found;
  std::set<ProcessAddress> seen;
  try {
    for (ProcessAddress thread = memory_.pointer(header_.thread_store); thread;
         thread = memory_.pointer(thread + header_.next_thread)) {
      if (!seen.insert(thread).second || seen.size() > Limits::chain_length) {
        throw_damaged("it forms a loop");
      }
      found.push_back(read_thread(thread));
    }
  } catch (const Error& error) {
    const Error problem = error.within("the runtime's list of threads");
    error.kind() == Error::Kind::damaged ? diagnostics_.damage(process_.path, problem)
                                         : diagnostics_.warn(process_.path, problem.what());
  }
  return found;
}

ManagedThread NativeAotRuntime::read_thread(ProcessAddress thread) const {
  ManagedThread out{.os_id = memory_.u64(thread + header_.os_id)};
  if (const ProcessAddress info = memory_.pointer(thread + header_.exception_info)) {
    out.exception.value = memory_.try_get<uint64_t>(info + thrown_object_in_info).value_or(0);
  }
  if (const ProcessAddress slot = memory_.pointer(thread + thread_field::hijacked_slot)) {
    out.hijack = {slot, memory_.pointer(thread + thread_field::hijacked_return_address)};
  }
  if (auto record = read_transition(thread)) out.records.push_back(std::move(*record));
  return out;
}

// A thread keeps only its latest. That of a P/Invoke saves the stack pointer and no other register.
std::optional<TransitionRecord> NativeAotRuntime::read_transition(ProcessAddress thread) const {
  struct Stored {
    uint64_t first, second, thread;
    uint32_t flags, padding;
    uint64_t sp;
  };
  const Cpu& cpu = *process_.cpu;
  const bool is_x64 = cpu.arch == Arch::x64;
  const ProcessAddress address =
      memory_.pointer(thread + header_.next_thread - thread_field::transition_frame_before_next);
  const auto stored = memory_.try_get<Stored>(address);
  const uint32_t saves_sp = is_x64 ? 0x8000 : 0x400;
  if (!stored || stored->thread != thread.value || stored->flags != saves_sp) return std::nullopt;
  Registers caller{.ip = ProcessAddress(is_x64 ? stored->first : stored->second)};
  caller.set(cpu.frame_pointer, is_x64 ? stored->second : stored->first);
  caller.set(cpu.stack_pointer, stored->sp);
  return TransitionRecord{.address = address, .name = "PInvokeTransitionFrame", .caller = caller};
}

std::string NativeAotRuntime::read_string(ProcessAddress string, uint32_t longest) const {
  return to_utf8(
      memory_.read(string + 12, uint64_t{2} * std::min(memory_.u32(string + 8), longest)));
}

ExceptionObject NativeAotRuntime::exception_at(ProcessAddress object) const {
  namespace field = exception_field;
  ExceptionObject out{.type = type_of(object),
                      .hresult = memory_.u32(object + field::hresult),
                      .inner = memory_.pointer(object + field::inner)};
  if (const ProcessAddress message = memory_.pointer(object + field::message)) {
    out.message = read_string(message, Limits::name_length);
  }
  const ProcessAddress trace = memory_.pointer(object + field::trace);
  if (!trace) return out;
  const uint32_t count = std::min(
      {memory_.u32(object + field::trace_length), memory_.u32(trace + 8), Limits::stack_frames});
  for (Cursor addresses(memory_.read_some(trace + 16, uint64_t{8} * count));
       addresses.remaining() >= 8;) {
    // 1 marks where the exception was thrown again.
    if (const uint64_t ip = addresses.u64(); ip > 1) out.trace.push_back({ProcessAddress(ip - 1)});
  }
  return out;
}

std::optional<ObjectSummary> NativeAotRuntime::object_at(ProcessAddress object) const {
  if (object.value % 8 != 0) return std::nullopt;
  ObjectSummary out{type_of(object)};
  const auto table = memory_.try_get<MethodTable>(ProcessAddress(out.type.value));
  if (!table) return std::nullopt;
  if (table->is_string()) out.text = read_string(object, ObjectSummary::longest_text);
  return out;
}

std::string NativeAotRuntime::type_name(TypeHandle type) const {
  // A type that reflection made at run time is not in the image.
  const Rva address(type.value - base_.value);
  if (image_.module().try_from(address).empty()) return {};
  Text name;
  image_.types().spell(address, clr::TypeStyle::qualified, name);
  return name.str();
}

// createdump leaves a region at a fixed address that leads to the exception record of a fail-fast,
// whose third parameter is the crash record.
ProcessAddress NativeAotRuntime::crash_record() const {
  constexpr ProcessAddress region(0x7ffffff10000);
  if (header_.crash_record) return header_.crash_record;
  if (memory_.read_some(region, 14).chars() != "DIAGINFOHEADER") return {};
  const ProcessAddress exception = memory_.pointer(region + 24);
  return exception ? memory_.pointer(exception + 48) : ProcessAddress();
}

std::string NativeAotRuntime::failure() const {
  constexpr uint64_t longest = 8192;
  const std::string_view text = memory_.read_some(crash_record(), longest).chars();
  if (!text.starts_with('{')) return {};
  const llvm::json::Value record = parse_json(text.substr(0, text.find('\0')));
  const auto field = [&](std::string_view name) -> std::string_view {
    const llvm::json::Value* value = json_at(record, {name});
    return value != nullptr ? value->getAsString().value_or("") : "";
  };
  if (field("reason") == "1") return "unhandled exception";
  return field("message").empty() ? "fail fast" : format("fail fast: {}", field("message"));
}

bool NativeAotRuntime::is_plumbing(std::string_view, std::string_view name, bool managed) const {
  constexpr std::string_view managed_starts[] = {dispatcher, "Internal.Runtime.",
                                                 "System.RuntimeExceptionHelpers.", "Interop.Sys."};
  constexpr std::string_view native_starts[] = {
      "Rh", "Pal", "SystemNative_", "WKS::", "SVR::", "GCEvent::", "CLREvent"};
  const auto begins_name = [&](std::string_view start) { return name.starts_with(start); };
  return managed ? std::ranges::any_of(managed_starts, begins_name)
                 : std::ranges::any_of(native_starts, begins_name);
}

// Looking into a module means finding its file, so the system's own libraries are passed over.
bool is_system_library(std::string_view path) {
  constexpr std::string_view folders[] = {"/lib/",       "/lib64/",     "/usr/lib/",  "/usr/lib64/",
                                          "\\Windows\\", "\\WINDOWS\\", "\\windows\\"};
  if (path.size() > 2 && path[1] == ':') path.remove_prefix(2);
  const bool is_library = file_name(path).find('.') != std::string_view::npos;
  return is_library &&
         std::ranges::any_of(folders, [&](auto folder) { return path.starts_with(folder); });
}

}  // namespace

std::unique_ptr<Runtime> open_runtime(const Process& process, const Modules& modules,
                                      Environment environment) {
  for (const aotscope::Module& module : modules.list()) {
    if (is_system_library(module.path)) continue;
    const Image* image = modules.image_at(module.header);
    if (image == nullptr || image->identity().kind != "nativeaot") continue;
    DebugHeader header;
    try {
      header = DebugHeader::read(modules, module).value_or(header);
    } catch (const Error& error) {
      environment.diagnostics.warn(process.path, error.within("exceptions are not shown").what());
    }
    const auto& program = static_cast<const NativeAotImage&>(*image);
    return std::make_unique<NativeAotRuntime>(process, modules.memory(), program, module.header,
                                              header, environment.diagnostics);
  }
  return nullptr;
}

}  // namespace aotscope::nativeaot
