#include "coreclr/open.h"

#include <algorithm>

#include "coreclr/code_heaps.h"
#include "coreclr/fail_fast.h"
#include "coreclr/locate.h"
#include "coreclr/objects.h"
#include "coreclr/threads.h"

namespace aotscope::coreclr {
namespace {

constexpr std::string_view host_libraries[] = {"libclrjit.so",     "libclrgc",   "libhostfxr.so",
                                               "libhostpolicy.so", "clrjit.dll", "hostfxr.dll",
                                               "hostpolicy.dll"};

constexpr std::string_view exception_dispatcher = "System.Runtime.EH.";

// How the methods that only start threads, run continuations, throw or invoke begin.
constexpr std::string_view machinery[] = {"IL_STUB_",
                                          "InvokeStub_",
                                          "System.Reflection.MethodBaseInvoker.",
                                          "System.Runtime.CompilerServices.AsyncMethodBuilderCore.",
                                          "System.Runtime.CompilerServices.AsyncTaskMethodBuilder",
                                          exception_dispatcher,
                                          "System.RuntimeMethodHandle.",
                                          "System.Threading.ExecutionContext.",
                                          "System.Threading.PortableThreadPool.",
                                          "System.Threading.Tasks.AwaitTaskContinuation.",
                                          "System.Threading.Thread.StartCallback",
                                          "System.Threading.Thread.StartHelper.",
                                          "System.Threading.ThreadPoolWorkQueue."};

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

class CoreClr final : public Runtime {
 public:
  CoreClr(Instance clr, Assemblies::RefuseFile refuse_file)
      : clr_(std::move(clr)), assemblies_(clr_, std::move(refuse_file)) {}

  std::optional<Code> code_at(ProcessAddress address) const override {
    return code_.code_at(address);
  }
  std::vector<ManagedThread> threads() const override { return read_threads(clr_); }
  ExceptionObject exception_at(ProcessAddress object) const override {
    return coreclr::exception_at(clr_, object);
  }
  std::optional<ObjectSummary> object_at(ProcessAddress object) const override {
    return coreclr::object_at(clr_, object);
  }
  std::optional<ProcessAddress> object_around(ProcessAddress address) const override {
    return coreclr::object_around(clr_, address);
  }

  std::string description() const override { return format(".NET {} (CoreCLR)", clr_.version); }
  std::string failure() const override { return fail_fast_message(clr_, code_); }
  std::string type_name(TypeHandle type) const override { return names_.of_type(type); }
  std::string method_name(MethodHandle method) const override { return names_.of_method(method); }

  std::string instance_name(const Code& code, TypeHandle type, MethodHandle method) const override {
    const std::optional<uint32_t> token = code.method.token;
    if (!token) return {};
    // The context's slot may hold anything while the prolog runs.
    if (method) {
      return MethodInfo(clr_, method).token() == token ? names_.of_method(method) : std::string();
    }
    return names_.of_inherited_method(type, code.image->module_name(code.method.module), *token);
  }

  std::string_view code_version(const Code& code) const override {
    if (!code.managed) return {};
    if (code.image != &code_ || code_.body_of(code.method).precompiled) return "ReadyToRun";
    const Body& body = code_.body_of(code.method);
    try {
      const MethodInfo method(clr_, body.method);
      if (!method.is_dynamic()) return method.tier_of(body.start);
      return method.dynamic_name().starts_with("IL_STUB_") ? "IL stub" : "dynamic";
    } catch (const Error&) {
      return {};  // a small dump has no versions
    }
  }

  bool dispatches_exceptions(std::string_view name) const override {
    return name.starts_with(exception_dispatcher);
  }

  bool is_plumbing(std::string_view module, std::string_view name, bool managed) const override {
    if (managed) return starts_with_any(name, machinery);
    return module == clr_.file_name || starts_with_any(module, host_libraries);
  }

 private:
  Instance clr_;
  Assemblies assemblies_;
  Names names_{clr_, assemblies_};
  CodeHeaps code_{clr_, assemblies_, names_};
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(const Process& process, const Modules& modules,
                                      Environment environment, Assemblies::RefuseFile refuse_file) {
  try {
    std::optional<Instance> clr = locate(process, modules, environment);
    return clr ? std::make_unique<CoreClr>(std::move(*clr), std::move(refuse_file)) : nullptr;
  } catch (const Error& error) {
    environment.diagnostics.warn(
        process.path,
        format("the .NET runtime cannot be read, so JIT frames are missing: {}", error.what()));
    return nullptr;
  }
}

}  // namespace aotscope::coreclr
