#pragma once

#include <optional>
#include <vector>

#include "process/process.h"

// Finds the modules of a Linux process that no list of mapped files names. The kernel hands each
// program an auxiliary vector, which leads to its program headers and so to its dynamic table.
// There the dynamic loader leaves a pointer to its list of libraries.

namespace aotscope {

struct StartupValues {
  ProcessAddress program_headers;
  uint64_t program_header_count = 0;
  ProcessAddress program_path;
  ProcessAddress vdso;

  static StartupValues read(Bytes auxiliary_vector);
};

// The program and its libraries, as far as the dump holds the list. For qemu's cores.
std::vector<Mapping> read_loader_list(const Memory& memory, const StartupValues& startup);

// The library that the kernel maps into each process, which has no file.
std::optional<Mapping> vdso_mapping(const Memory& memory, const StartupValues& startup);

}  // namespace aotscope
