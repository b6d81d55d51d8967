#include "process/live_process.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <exception>
#include <thread>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "container/elf.h"
#include "process/thread_stop.h"

namespace aotscope {

// Reads whole pages and keeps them, so that what was read during a stop stays as it was then.
class LiveMemory final : public Memory {
 public:
  explicit LiveMemory(unsigned pid) : pid_(static_cast<pid_t>(pid)) {}

  Bytes piece_at(ProcessAddress address, uint64_t wanted) const override {
    constexpr uint64_t page = 4096;
    constexpr uint64_t largest_read = 16 << 20;
    const auto after = pieces_.upper_bound(address);
    if (after != pieces_.begin()) {
      const auto& [start, bytes] = *std::prev(after);
      if (address.within(start, bytes.size())) return bytes.from(address - start);
    }
    const ProcessAddress start(address.value & ~(page - 1));
    uint64_t size = align_up(address - start + std::clamp<uint64_t>(wanted, 1, largest_read), page);
    if (after != pieces_.end()) size = std::min(size, after->first - start);

    auto buffer = std::make_unique_for_overwrite<uint8_t[]>(size);
    const iovec ours{buffer.get(), size};
    const iovec theirs{std::bit_cast<void*>(start.value), size};
    const ssize_t count = ::process_vm_readv(pid_, &ours, 1, &theirs, 1, 0);
    if (count <= 0) return {};
    const Bytes bytes(buffer.get(), static_cast<size_t>(count), "memory");
    buffers_.push_back(std::move(buffer));
    pieces_.emplace(start, bytes);
    return bytes.clipped(address - start, size);
  }

  void forget() { pieces_.clear(); }

 private:
  pid_t pid_;
  mutable std::map<ProcessAddress, Bytes> pieces_;
  mutable std::vector<std::unique_ptr<uint8_t[]>> buffers_;
};

namespace {

// Empty if it cannot be read.
std::string read_proc_file(const std::string& path) {
  const auto contents = llvm::MemoryBuffer::getFileAsStream(path);
  return contents ? (*contents)->getBuffer().str() : std::string();
}

uint64_t number_in(llvm::StringRef digits, unsigned radix) {
  uint64_t value = 0;
  return digits.getAsInteger(radix, value) ? 0 : value;
}

const Cpu& cpu_of_program(unsigned pid) {
  const std::string path = format("/proc/{}/exe", pid);
  if (::access(path.c_str(), R_OK) != 0) {
    if (errno == ENOENT) throw_unusable("there is no such process");
    throw_unusable("may not be read: run as the user that owns it, or with CAP_SYS_PTRACE");
  }
  const Input program = Input::map(path);
  const ElfFile elf(program.bytes);
  if (!elf.arch() || !elf.is_64_bit()) throw_unusable("is neither an x64 nor an arm64 process");
  return cpu_of(*elf.arch());
}

}  // namespace

LiveProcess::LiveProcess(unsigned pid, Diagnostics& diagnostics)
    : pid_(pid),
      diagnostics_(diagnostics),
      memory_(std::make_shared<LiveMemory>(pid)),
      process_{.path = format("process {}", pid),
               .kind = "live",
               .cpu = &cpu_of_program(pid),
               .id = pid,
               .command = read_proc_file(format("/proc/{}/cmdline", pid)),
               .memory = memory_} {
  if (static_cast<pid_t>(pid) == ::getpid()) throw_unusable("a process cannot stop itself");
  std::ranges::replace(process_.command, '\0', ' ');
  process_.command = llvm::StringRef(process_.command).rtrim().str();
  // A container's files are reached through its root.
  const std::string root = format("/proc/{}/root", pid);
  if (!llvm::sys::fs::equivalent(root, "/") ||
      !llvm::sys::fs::equivalent(format("/proc/{}/ns/mnt", pid), "/proc/self/ns/mnt")) {
    process_.root = root;
  }
  read_mappings();
}

// Each line is "start-end permissions offset device inode path".
void LiveProcess::read_mappings() {
  const std::string text = read_proc_file(format("/proc/{}/maps", pid_));
  std::vector<Mapping> mappings;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    llvm::SmallVector<llvm::StringRef, 6> fields;
    line.split(fields, ' ', 5);
    if (fields.size() < 6) continue;
    const auto [first, last] = fields[0].split('-');
    const Region region{ProcessAddress(number_in(first, 16)), ProcessAddress(number_in(last, 16))};
    regions_.push_back(region);
    const llvm::StringRef path = fields[5].ltrim();
    if (!path.starts_with("/") && path != "[vdso]") continue;
    mappings.push_back(
        {region.start, region.end - region.start, number_in(fields[2], 16), path.str()});
  }
  process_.set_mappings(std::move(mappings));
}

void LiveProcess::copy_stack(ProcessAddress sp) const {
  constexpr uint64_t red_zone = 128;
  // For a thread that is younger than our list of mappings.
  constexpr uint64_t unknown_size = 256 << 10;
  const auto region = std::ranges::upper_bound(regions_, sp, {}, &Region::end);
  const bool is_known = region != regions_.end() && region->start <= sp;
  memory_->piece_at(sp, is_known ? region->end - sp : unknown_size);
  memory_->piece_at(sp - red_zone, red_zone);
}

void LiveProcess::while_stopped(const std::function<void()>& read) {
  // Ctrl-Z would hold the process for as long as it holds us, and dying now could lose a signal
  // that one of its threads was about to take. These arrive once it runs again.
  sigset_t held;
  sigset_t before;
  sigemptyset(&held);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP}) sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, &before);
  const auto restore =
      llvm::make_scope_exit([&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); });

  for (const int id : list_threads(pid_)) identity_of(static_cast<uint64_t>(id));
  std::exception_ptr failure;
  std::vector<int> refused;
  std::thread([&] {
    const auto start = std::chrono::steady_clock::now();
    try {
      const ThreadStop stop(pid_);
      refused = stop.refused();
      memory_->forget();
      process_.threads = stop.threads(*process_.cpu);
      for (OsThread& thread : process_.threads) {
        copy_stack(thread.registers.sp(*process_.cpu));
        const Identity& identity = identity_of(thread.id);
        thread.name = identity.name;
        thread.id = identity.own_id;
      }
      read();
    } catch (...) {
      failure = std::current_exception();
    }
    time_stopped_ += std::chrono::duration_cast<std::chrono::microseconds>(
        std::chrono::steady_clock::now() - start);
  }).join();
  if (failure) std::rethrow_exception(failure);
  for (const int thread : refused) warn_of_refusal(thread);
}

void LiveProcess::warn_of_refusal(int thread) {
  // The kernel also refuses a thread that is ending, which has no stack to miss.
  const std::string status = read_proc_file(format("/proc/{}/task/{}/status", pid_, thread));
  const llvm::StringRef state = llvm::StringRef(status).split("\nState:\t").second;
  if (state.empty() || state.starts_with("Z") || state.starts_with("X")) return;
  diagnostics_.warn(process_.path, format("thread {} is left out, as it may not be traced: a "
                                          "debugger or strace may have it already",
                                          identity_of(static_cast<uint64_t>(thread)).own_id));
}

const LiveProcess::Identity& LiveProcess::identity_of(uint64_t thread) {
  const auto [identity, is_new] = identities_.try_emplace(thread, Identity{thread});
  if (!is_new) return identity->second;
  const std::string status = read_proc_file(format("/proc/{}/task/{}/status", pid_, thread));
  for (llvm::StringRef line : llvm::split(status, '\n')) {
    if (line.consume_front("Name:\t")) identity->second.name = line.str();
    // One id for each nested namespace, and the process's own is the last.
    if (line.starts_with("NSpid:"))
      identity->second.own_id = number_in(line.rsplit('\t').second, 10);
  }
  return identity->second;
}

}  // namespace aotscope
