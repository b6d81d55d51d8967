#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "container/pe.h"
#include "isa/cpu.h"

// A ReadyToRun image is an assembly with machine code added. Its header, found through the CLI
// header, is a version, flags and a directory of sections. A composite image holds the code of many
// assemblies and exports its header by name instead. Each of its components has a second directory
// for the sections that are indexed by token.

namespace aotscope::r2r {

enum class SectionId : uint32_t {
  compiler = 100,
  imports = 101,
  runtime_functions = 102,
  method_entry_points = 103,
  exception_info = 104,
  debug_info = 105,
  available_types = 108,
  instance_entry_points = 109,
  inlining_v1 = 110,
  manifest_metadata = 112,
  inlining_v2 = 114,
  components = 115,
  owner_composite = 116,
  pgo_data = 117,
  manifest_mvids = 118,
  cross_module_inlining = 119,
  hot_cold_map = 120,
};

// "unknown" for an id that no known version has.
std::string_view section_name(SectionId id);

struct Section {
  SectionId id;
  DataDirectory range;
};

struct Directory {
  enum Flag : uint32_t { component = 0x20, multi_module_bubble = 0x40 };

  uint32_t flags = 0;
  std::vector<Section> sections;

  static Directory read(Bytes bytes);
  // Empty if there is no such section. Cut short if the file is.
  Bytes section(const AddressSpace& memory, SectionId id) const;
  std::vector<std::string> flag_names() const;
};

struct Version {
  uint16_t major_part = 0;
  uint16_t minor_part = 0;

  auto operator<=>(const Version&) const = default;
  std::string text() const;
  bool is_known() const;
  // Such as ".NET 10". Empty for a version that only previews had.
  std::string_view release() const;
  uint8_t gc_info_version() const;
};

struct Header {
  Version version;
  Directory directory;

  static bool has_signature(Bytes bytes);
  static Header read(Bytes bytes);
};

struct Platform {
  const Cpu* cpu = nullptr;
  Os os = Os::windows;

  // The COFF machine is XORed with a value for the operating system, so that Windows refuses the
  // others' images. Throws for a CPU that has no descriptor.
  static Platform of_machine(uint16_t machine);
};

}  // namespace aotscope::r2r
