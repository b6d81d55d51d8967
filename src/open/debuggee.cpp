#include "open/debuggee.h"

#include "container/macho.h"
#include "coreclr/open.h"
#include "nativeaot/runtime.h"
#include "process/elf_core.h"
#include "process/minidump.h"

namespace aotscope {
namespace {

Process read_dump(const Input& input, Diagnostics& diagnostics) {
  const std::string_view start = input.bytes.chars();
  if (ElfFile::has_signature(input.bytes)) return open_core(input, diagnostics);
  if (is_minidump(input.bytes)) return open_minidump(input, diagnostics);
  if (start.empty()) throw_unusable("the file is empty");
  if (MachOFile::has_signature(input.bytes))
    throw_unusable("is a Mach-O file: macOS cores are not supported");
  // zstd, LZ4, xz and gzip, in which systemd and others keep cores.
  for (const char* signature :
       {"\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18", "\xfd\x37zXZ", "\x1f\x8b"}) {
    if (start.starts_with(signature)) throw_unusable("is compressed: unpack it first");
  }
  throw_unusable("is neither an ELF core nor a Windows minidump");
}

template <typename Open>
auto naming(const std::string& name, Open open) {
  try {
    return open();
  } catch (const Error& error) {
    throw error.within(name);
  }
}

}  // namespace

std::unique_ptr<Debuggee> Debuggee::open_dump(const std::string& path, Environment environment) {
  return open_dump(naming(path, [&] { return Input::map(path); }), environment);
}

std::unique_ptr<Debuggee> Debuggee::open_dump(const Input& input, Environment environment) {
  Process process = naming(input.path, [&] { return read_dump(input, environment.diagnostics); });
  return std::make_unique<Debuggee>(std::move(process), environment);
}

std::unique_ptr<Debuggee> Debuggee::open_live(unsigned pid, Environment environment) {
  auto live = naming(format("process {}", pid),
                     [&] { return std::make_unique<LiveProcess>(pid, environment.diagnostics); });
  return std::make_unique<Debuggee>(std::move(live), environment);
}

Debuggee::Debuggee(Process process, Environment environment)
    : stored_(std::move(process)), modules_(stored_, environment) {
  open_runtime();
}

Debuggee::Debuggee(std::unique_ptr<LiveProcess> live, Environment environment)
    : live_(std::move(live)), modules_(live_->process(), environment) {
  open_runtime();
}

void Debuggee::open_runtime() {
  runtime_ = coreclr::open_runtime(process(), modules_, modules_.environment(),
                                   [this](ProcessAddress header) { modules_.refuse_file(header); });
  modules_.check_files_with(runtime_.get());
  if (!runtime_) runtime_ = nativeaot::open_runtime(process(), modules_, modules_.environment());
}

}  // namespace aotscope
