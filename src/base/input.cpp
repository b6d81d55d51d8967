#include "base/input.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

namespace aotscope {
namespace {

[[noreturn]] void fail_from_errno() {
  throw_unusable("{}", std::generic_category().message(errno));
}

}  // namespace

Input Input::map(const std::string& path) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) fail_from_errno();
  const auto close = llvm::make_scope_exit([&] { ::close(file); });

  struct stat status{};
  if (::fstat(file, &status) != 0) fail_from_errno();
  if (S_ISDIR(status.st_mode)) throw_unusable("is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw_unusable("is a pipe or a device; save it to a file first");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {.path = path};

  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) fail_from_errno();
  return {path, Bytes(data, size, "file"),
          std::shared_ptr<void>(data, [size](void* start) { ::munmap(start, size); })};
}

Input Input::adopt(std::string path, std::vector<uint8_t> contents) {
  auto owner = std::make_shared<const std::vector<uint8_t>>(std::move(contents));
  return {std::move(path), Bytes(*owner, "file"), owner};
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

}  // namespace aotscope
