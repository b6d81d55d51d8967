#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "nativeaot/executable.h"

// A NativeAOT program is an ordinary native one, with the runtime linked in. What the compiler
// leaves for that runtime hangs from one header: "RTR", a version, and a row for each section, with
// its id and absolute pointers to it. These sections are not the container's.

namespace aotscope::nativeaot {

// What differs between the releases.
struct Release {
  uint16_t header_major;
  uint8_t dotnet;
  uint8_t gc_info_version;
  uint8_t handle_kind_bits;
  bool has_optional_fields;    // in a MethodTable
  bool records_commands_size;  // in the dehydrated data, rather than in its row
};

enum class SectionId : uint32_t {
  type_manager = 204,
  frozen_objects = 206,
  dehydrated_data = 207,
  dispatch_cell_info = 209,
  dispatch_cells = 210,
  type_map = 301,
  invoke_map = 306,
  references = 308,
  field_map = 309,
  static_constructors = 310,
  metadata = 313,
  stack_trace_map = 327,
  line_numbers = 328,
  line_documents = 329,
  layout_references = 331,
  statics_references = 333,
  generic_statics = 334,
};

// "unknown" for an id that no known release has.
std::string_view section_name(SectionId id);

class ModuleHeader {
 public:
  struct Section {
    SectionId id;
    Region region;  // of size 0 if the row gives none
  };

  // Nothing if the program is not a NativeAOT one.
  static std::optional<Rva> locate(const Executable& executable);
  // Throws for a release before .NET 8.
  ModuleHeader(const Executable& executable, Rva address);

  Rva address() const { return address_; }
  uint16_t major_version() const { return major_; }
  uint16_t minor_version() const { return minor_; }
  // The newest release that is no newer than this header.
  const Release& release() const { return *release_; }
  const std::vector<Section>& sections() const { return sections_; }
  // Empty if there is none.
  Region section(SectionId id) const;

 private:
  std::vector<Section> sections_;
  const Release* release_ = nullptr;
  Rva address_;
  uint16_t major_ = 0;
  uint16_t minor_ = 0;
};

}  // namespace aotscope::nativeaot
