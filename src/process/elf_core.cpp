#include "process/elf_core.h"

#include <llvm/BinaryFormat/ELF.h>

#include "base/cursor.h"
#include "container/elf.h"
#include "process/loader_list.h"
#include "process/register_context.h"

namespace aotscope {
namespace {

namespace elf = llvm::ELF;

std::string_view up_to_zero(Bytes field) {
  return field.chars().substr(0, field.chars().find('\0'));
}

// Linux's numbers, whatever the host's are. These signals leave a core, as SIGTERM may under
// .NET. Any other is only what a debugger had stopped the process at.
std::optional<Crash> fault_of_signal(uint64_t thread, unsigned number) {
  struct Signal {
    unsigned number;
    const char* name;
    const char* explanation;
  };
  static constexpr Signal signals[] = {{3, "SIGQUIT", "quit"},
                                       {4, "SIGILL", "illegal instruction"},
                                       {5, "SIGTRAP", "breakpoint"},
                                       {6, "SIGABRT", "abort"},
                                       {7, "SIGBUS", "bus error"},
                                       {8, "SIGFPE", "arithmetic fault"},
                                       {11, "SIGSEGV", "segmentation fault"},
                                       {15, "SIGTERM", "terminated"},
                                       {24, "SIGXCPU", "CPU time limit"},
                                       {25, "SIGXFSZ", "file size limit"},
                                       {31, "SIGSYS", "bad system call"}};
  for (const Signal& signal : signals) {
    if (signal.number == number) return Crash{thread, signal.name, signal.explanation};
  }
  return std::nullopt;
}

void read_thread(Bytes status, Process& process) {
  constexpr uint64_t signal_at = 12;
  constexpr uint64_t id_at = 32;
  constexpr uint64_t registers_at = 112;
  const uint64_t id = status.u32(id_at);
  process.threads.push_back(
      {.id = id, .registers = read_linux_registers(*process.cpu, status.from(registers_at))});
  // The kernel marks every thread with the signal, and lists the one that took it first.
  if (!process.fault) process.fault = fault_of_signal(id, status.u16(signal_at));
}

void read_fault_address(Bytes info, Process& process) {
  const uint32_t signal = info.u32(0);
  const bool has_address = signal == 4 || signal == 7 || signal == 8 || signal == 11;
  // Other codes mean that it was sent, or that the CPU gave no address.
  const bool from_fault = info.i32(8) > 0 && info.i32(8) < 0x80;
  if (process.fault && has_address && from_fault) process.fault->address.emplace(info.u64(16));
}

void read_identity(Bytes info, Process& process) {
  process.id = info.u32(24);
  std::string_view command = up_to_zero(info.slice(56, 80));
  if (command.empty()) command = up_to_zero(info.slice(40, 16));
  process.command = command.substr(0, command.find_last_not_of(' ') + 1);
}

void read_files(Bytes note, std::vector<Mapping>& out) {
  constexpr uint64_t entry_size = 24;
  Cursor names(note);
  const uint32_t count = names.checked_count(names.u64(), entry_size);
  const uint64_t page_size = names.u64();
  for (Cursor entries(names.take(count * entry_size)); !entries.at_end();) {
    const ProcessAddress start(entries.u64());
    const uint64_t size = entries.u64() - start.value;
    out.push_back({start, size, entries.u64() * page_size, std::string(names.c_string())});
  }
}

std::shared_ptr<const Memory> memory_of(const ElfFile& core, const Input& input) {
  std::vector<StoredMemory::Range> ranges;
  for (const ElfFile::ProgramHeader& header : core.program_headers()) {
    if (header.type != elf::PT_LOAD) continue;
    ranges.push_back({ProcessAddress(header.address.value), header.bytes});
  }
  return std::make_shared<StoredMemory>(std::move(ranges), input.owner);
}

}  // namespace

Process open_core(const Input& input, Diagnostics& diagnostics) {
  const ElfFile core(input.bytes);
  if (!core.is_core()) throw_unusable("is a program or a library, and not a dump of a process");
  if (!core.arch() || !core.is_64_bit()) {
    throw_unusable("is a core of a CPU that is not supported: only x64 and arm64 are");
  }
  if (core.missing_bytes() > 0) {
    diagnostics.damage(
        input.path, {Error::Kind::damaged,
                     format("the core is truncated: {} bytes are missing", core.missing_bytes())});
  }

  Process process{.path = input.path,
                  .kind = "core",
                  .cpu = &cpu_of(*core.arch()),
                  .memory = memory_of(core, input)};
  std::vector<Mapping> mappings;
  StartupValues startup;
  for (const ElfFile::Note& note : core.notes()) {
    if (note.owner != "CORE") continue;
    diagnostics.attempt(input.path, [&] {
      switch (note.type) {
        case elf::NT_PRSTATUS:
          return read_thread(note.data.named("thread note"), process);
        case elf::NT_PRPSINFO:
          return read_identity(note.data.named("process note"), process);
        case elf::NT_SIGINFO:
          return read_fault_address(note.data.named("signal note"), process);
        case elf::NT_FILE:
          return read_files(note.data.named("mapped files note"), mappings);
        case elf::NT_AUXV:
          startup = StartupValues::read(note.data);
          return;
        default:
          return;
      }
    });
  }
  if (process.threads.empty()) throw_damaged("the core has no notes on Linux threads");
  if (mappings.empty()) mappings = read_loader_list(*process.memory, startup);
  if (auto vdso = vdso_mapping(*process.memory, startup)) mappings.push_back(std::move(*vdso));
  process.set_mappings(std::move(mappings));
  return process;
}

}  // namespace aotscope
