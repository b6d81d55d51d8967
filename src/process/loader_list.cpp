#include "process/loader_list.h"

#include <algorithm>
#include <set>

#include <llvm/BinaryFormat/ELF.h>

#include "base/cursor.h"

namespace aotscope {
namespace {

namespace elf = llvm::ELF;

// What a table of program headers says about a module, by the addresses that it was linked for.
struct Extent {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  uint64_t headers = sizeof(elf::Elf64_Ehdr);
  uint64_t dynamic = 0;
};

Extent read_extent(const Memory& memory, ProcessAddress table, uint64_t count) {
  constexpr uint64_t most_headers = 64;
  Extent extent;
  Cursor cursor(memory.read_some(table, std::min(count, most_headers) * sizeof(elf::Elf64_Phdr)));
  while (cursor.remaining() >= sizeof(elf::Elf64_Phdr)) {
    const auto header = cursor.read<elf::Elf64_Phdr>();
    if (header.p_type == elf::PT_PHDR) extent.headers = header.p_vaddr;
    if (header.p_type == elf::PT_DYNAMIC) extent.dynamic = header.p_vaddr;
    if (header.p_type != elf::PT_LOAD) continue;
    extent.start = std::min(extent.start, header.p_vaddr - header.p_offset);
    extent.end = std::max(extent.end, header.p_vaddr + header.p_memsz);
  }
  return extent;
}

// 0 if the dump lacks the module's headers.
uint64_t size_of_library(const Memory& memory, ProcessAddress base) {
  const auto header = memory.try_get<elf::Elf64_Ehdr>(base);
  if (!header || !header->checkMagic()) return 0;
  const Extent extent = read_extent(memory, base + header->e_phoff, header->e_phnum);
  return extent.end > extent.start ? extent.end - extent.start : 0;
}

std::string read_path(const Memory& memory, ProcessAddress address) {
  constexpr uint64_t longest = 4096;
  const std::string_view text = memory.read_some(address, longest).chars();
  return std::string(text.substr(0, text.find('\0')));
}

ProcessAddress first_library(const Memory& memory, ProcessAddress dynamic_table) {
  constexpr uint64_t most_bytes = 4096;
  for (Cursor cursor(memory.read_some(dynamic_table, most_bytes)); cursor.remaining() >= 16;) {
    const uint64_t tag = cursor.u64();
    const ProcessAddress value(cursor.u64());
    if (tag == elf::DT_NULL) break;
    if (tag == elf::DT_DEBUG)
      return ProcessAddress(memory.try_get<uint64_t>(value + 8).value_or(0));
  }
  return {};
}

Mapping whole_module(ProcessAddress start, uint64_t size, std::string path) {
  return {.start = start, .size = size, .path = std::move(path), .whole_module = true};
}

}  // namespace

StartupValues StartupValues::read(Bytes auxiliary_vector) {
  enum : uint64_t { at_phdr = 3, at_phnum = 5, at_execfn = 31, at_sysinfo_ehdr = 33 };
  StartupValues values;
  for (Cursor cursor(auxiliary_vector); cursor.remaining() >= 16;) {
    const uint64_t key = cursor.u64();
    const uint64_t value = cursor.u64();
    if (key == at_phdr) values.program_headers = ProcessAddress(value);
    if (key == at_phnum) values.program_header_count = value;
    if (key == at_execfn) values.program_path = ProcessAddress(value);
    if (key == at_sysinfo_ehdr) values.vdso = ProcessAddress(value);
  }
  return values;
}

std::vector<Mapping> read_loader_list(const Memory& memory, const StartupValues& startup) {
  const Extent program = read_extent(memory, startup.program_headers, startup.program_header_count);
  if (program.end <= program.start) return {};
  const ProcessAddress bias = startup.program_headers - program.headers;
  std::vector<Mapping> modules = {whole_module(bias + program.start, program.end - program.start,
                                               read_path(memory, startup.program_path))};
  struct Link {
    uint64_t base, name, dynamic, next;
  };
  constexpr size_t most_libraries = 1 << 14;
  std::set<ProcessAddress> seen;
  ProcessAddress at = first_library(memory, bias + program.dynamic);
  while (seen.insert(at).second && seen.size() < most_libraries) {
    const auto link = memory.try_get<Link>(at);
    if (!link) break;
    at = ProcessAddress(link->next);
    std::string path = read_path(memory, ProcessAddress(link->name));
    if (path.find('/') == std::string::npos) continue;
    // A library's code lies before its dynamic table.
    const ProcessAddress base(link->base);
    const uint64_t size = size_of_library(memory, base);
    modules.push_back(
        whole_module(base, size != 0 ? size : link->dynamic - link->base, std::move(path)));
  }
  return modules;
}

std::optional<Mapping> vdso_mapping(const Memory& memory, const StartupValues& startup) {
  const uint64_t size = startup.vdso ? size_of_library(memory, startup.vdso) : 0;
  if (size == 0) return std::nullopt;
  return whole_module(startup.vdso, size, "[vdso]");
}

}  // namespace aotscope
