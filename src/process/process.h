#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/registers.h"
#include "image/resolver.h"
#include "process/memory.h"

namespace aotscope {

struct OsThread {
  uint64_t id = 0;
  std::string name;  // ELF cores record none
  Registers registers;
};

// A range of memory that maps a file.
struct Mapping {
  ProcessAddress start;
  uint64_t size = 0;
  uint64_t file_offset = 0;
  std::string path;
  // The range is a whole module as the loader laid it out, so `file_offset` says nothing.
  bool whole_module = false;
  BuildKey key;  // if the dump records one

  bool contains(ProcessAddress address) const { return address.within(start, size); }
};

// The signal or Windows exception for which a dump was written.
struct Crash {
  uint64_t thread = 0;
  std::string name;         // "SIGSEGV", "EXCEPTION_ACCESS_VIOLATION"
  std::string explanation;  // "segmentation fault"; may be empty
  std::optional<ProcessAddress> address;
};

// A process as its operating system sees it, with nothing of any runtime.
struct Process {
  std::string path;       // of the dump, for messages
  std::string_view kind;  // "core", "minidump" or "live"
  const Cpu* cpu = nullptr;
  Os os = Os::linux_os;
  std::optional<uint64_t> id;
  std::string command;
  std::vector<OsThread> threads;
  std::vector<Mapping> mappings;  // by address, and apart
  std::string root;               // where this machine sees the process's root folder, if elsewhere
  std::optional<Crash> fault;
  // What the dump itself holds. Modules::memory adds what their files hold.
  std::shared_ptr<const Memory> memory;

  // Sorts them, and drops any that overlaps the one before.
  void set_mappings(std::vector<Mapping> found);
  const Mapping* mapping_at(ProcessAddress address) const;
};

}  // namespace aotscope
