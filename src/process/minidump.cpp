#include "process/minidump.h"

#include <map>

#include <llvm/BinaryFormat/Minidump.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "process/register_context.h"

namespace aotscope {
namespace {

namespace md = llvm::minidump;

constexpr auto thread_names_stream = static_cast<md::StreamType>(24);

Crash fault_of_exception(uint64_t thread, const md::Exception& exception) {
  struct Known {
    uint32_t code;
    const char* name;
    const char* explanation;
  };
  constexpr uint32_t access_violation = 0xc0000005;
  static constexpr Known known[] = {
      {0x80000003, "EXCEPTION_BREAKPOINT", "breakpoint"},
      {0x80131623, "COR_E_FAILFAST", "fail fast"},
      {access_violation, "EXCEPTION_ACCESS_VIOLATION", "access violation"},
      {0xc000001d, "EXCEPTION_ILLEGAL_INSTRUCTION", "illegal instruction"},
      {0xc0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO", "division by zero"},
      {0xc00000fd, "EXCEPTION_STACK_OVERFLOW", "stack overflow"},
      {0xc0000374, "STATUS_HEAP_CORRUPTION", "corrupt heap"},
      {0xc0000409, "STATUS_STACK_BUFFER_OVERRUN", "fail fast"},
      {0xe0434352, "exception 0xe0434352", "managed exception"},
      {0xe06d7363, "exception 0xe06d7363", "C++ exception"}};
  const uint32_t code = exception.ExceptionCode;
  Crash fault{thread, format("exception {:#x}", code)};
  for (const Known& each : known) {
    if (each.code == code) fault = {thread, each.name, each.explanation};
  }
  if (code == access_violation && exception.NumberParameters >= 2) {
    fault.address.emplace(exception.ExceptionInformation[1]);
  }
  return fault;
}

class MinidumpReader {
 public:
  MinidumpReader(const Input& input, Diagnostics& diagnostics)
      : input_(input), file_(input.bytes.named("minidump")), diagnostics_(diagnostics) {}

  Process read() {
    const auto header = file_.read<md::Header>(0);
    Cursor directory(file_, header.StreamDirectoryRVA);
    for (uint32_t left = directory.checked_count(header.NumberOfStreams, sizeof(md::Directory));
         left > 0; --left) {
      const auto entry = directory.read<md::Directory>();
      streams_.emplace(entry.Type, held(entry.Location.RVA, entry.Location.DataSize));
    }
    read_system();
    for (const auto step : {&MinidumpReader::read_threads, &MinidumpReader::read_thread_names,
                            &MinidumpReader::read_exception, &MinidumpReader::read_modules,
                            &MinidumpReader::read_small_memory, &MinidumpReader::read_full_memory,
                            &MinidumpReader::read_process_id}) {
      diagnostics_.attempt(input_.path, [&] { (this->*step)(); });
    }
    if (truncated_) {
      diagnostics_.damage(input_.path, {Error::Kind::damaged, "the minidump is truncated"});
    }
    if (process_.threads.empty()) throw_damaged("the minidump lists no threads");
    process_.set_mappings(std::move(mappings_));
    process_.memory = std::make_shared<StoredMemory>(std::move(ranges_), input_.owner);
    return std::move(process_);
  }

 private:
  Bytes held(uint64_t offset, uint64_t size) {
    truncated_ |= size > 0 && !file_.has(offset, size);
    return file_.clipped(offset, size);
  }

  // Empty if there is none.
  Bytes stream(md::StreamType type) { return streams_[type]; }

  template <typename Entry, typename Visit>
  void for_each_entry(md::StreamType type, Visit visit) {
    Cursor list(stream(type));
    if (list.at_end()) return;
    const uint32_t count = list.u32();
    // Some writers align the entries to 8 bytes.
    if (list.remaining() == count * sizeof(Entry) + 4) list.skip(4);
    for (uint32_t i = 0; i < count; ++i) visit(list.read<Entry>());
  }

  std::string string_at(uint64_t offset) const {
    constexpr uint32_t longest = 4096;
    return to_utf8(file_.slice(offset + 4, std::min(file_.u32(offset), longest)));
  }

  Registers context_at(md::LocationDescriptor where) const {
    return read_windows_context(*process_.cpu, file_.slice(where.RVA, where.DataSize));
  }

  void read_system() {
    const auto system =
        stream(md::StreamType::SystemInfo).named("system stream").read<md::SystemInfo>(0);
    if (system.PlatformId != md::OSPlatform::Win32NT) {
      throw_unusable("is a minidump of another system than Windows, which is not supported");
    }
    const bool is_x64 = system.ProcessorArch == md::ProcessorArchitecture::AMD64;
    if (!is_x64 && system.ProcessorArch != md::ProcessorArchitecture::ARM64) {
      throw_unusable("is a minidump of a CPU that is not supported: only x64 and arm64 are");
    }
    process_ = {.path = input_.path,
                .kind = "minidump",
                .cpu = &cpu_of(is_x64 ? Arch::x64 : Arch::arm64),
                .os = Os::windows};
  }

  void add_range(const md::MemoryDescriptor& range) {
    // A full dump leaves the place of a thread's stack at 0.
    if (range.Memory.RVA == 0) return;
    ranges_.push_back(
        {ProcessAddress(range.StartOfMemoryRange), held(range.Memory.RVA, range.Memory.DataSize)});
  }

  void read_threads() {
    for_each_entry<md::Thread>(md::StreamType::ThreadList, [&](const md::Thread& thread) {
      add_range(thread.Stack);
      OsThread& added = process_.threads.emplace_back(OsThread{.id = thread.ThreadId});
      // The thread that writes its own process's dump may have no context.
      if (thread.Context.DataSize == 0) return;
      diagnostics_.attempt(input_.path, [&] { added.registers = context_at(thread.Context); });
    });
  }

  void read_thread_names() {
    struct Entry {
      llvm::support::ulittle32_t thread;
      llvm::support::ulittle64_t name;
    };
    std::map<uint64_t, uint64_t> names;
    for_each_entry<Entry>(thread_names_stream,
                          [&](const Entry& entry) { names[entry.thread] = entry.name; });
    for (OsThread& thread : process_.threads) {
      if (names.contains(thread.id)) thread.name = string_at(names[thread.id]);
    }
  }

  // The thread's own context is that of the handler, and this one is where it faulted.
  void read_exception() {
    if (stream(md::StreamType::Exception).empty()) return;
    const auto info = stream(md::StreamType::Exception).read<md::ExceptionStream>(0);
    process_.fault = fault_of_exception(info.ThreadId, info.ExceptionRecord);
    const auto thread = std::ranges::find(process_.threads, uint64_t{info.ThreadId}, &OsThread::id);
    if (thread != process_.threads.end() && info.ThreadContext.DataSize != 0) {
      thread->registers = context_at(info.ThreadContext);
    }
  }

  void read_modules() {
    for_each_entry<md::Module>(md::StreamType::ModuleList, [&](const md::Module& module) {
      mappings_.push_back({.start = ProcessAddress(module.BaseOfImage),
                           .size = module.SizeOfImage,
                           .path = string_at(module.ModuleNameRVA),
                           .whole_module = true,
                           .key = BuildKey::of_pe(module.TimeDateStamp, module.SizeOfImage)});
      if (process_.command.empty()) process_.command = mappings_.back().path;
    });
  }

  void read_small_memory() {
    for_each_entry<md::MemoryDescriptor>(md::StreamType::MemoryList,
                                         [&](const auto& range) { add_range(range); });
  }

  void read_full_memory() {
    Cursor list(stream(md::StreamType::Memory64List));
    if (list.at_end()) return;
    const uint64_t count = list.u64();
    uint64_t offset = list.u64();
    for (uint64_t i = 0; i < count; ++i) {
      const ProcessAddress start(list.u64());
      ranges_.push_back({start, held(offset, list.u64())});
      offset += ranges_.back().bytes.size();
    }
  }

  void read_process_id() {
    const Bytes info = stream(md::StreamType::MiscInfo);
    if (!info.empty() && (info.u32(4) & 1) != 0) process_.id = info.u32(8);
  }

  const Input& input_;
  Bytes file_;
  Diagnostics& diagnostics_;
  std::map<md::StreamType, Bytes> streams_;
  Process process_;
  std::vector<Mapping> mappings_;
  std::vector<StoredMemory::Range> ranges_;
  bool truncated_ = false;
};

}  // namespace

bool is_minidump(Bytes file) { return file.chars().starts_with("MDMP"); }

Process open_minidump(const Input& input, Diagnostics& diagnostics) {
  return MinidumpReader(input, diagnostics).read();
}

}  // namespace aotscope
