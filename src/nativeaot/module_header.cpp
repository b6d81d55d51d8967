#include "nativeaot/module_header.h"

#include <algorithm>

#include "base/error.h"

namespace aotscope::nativeaot {
namespace {

constexpr Release releases[] = {
    {9, 8, 2, 8, true, false},
    {10, 9, 3, 8, false, false},
    {16, 10, 4, 7, false, false},
    {26, 11, 5, 7, false, true},
};

constexpr std::pair<uint32_t, std::string_view> section_names[] = {
    {200, "string table"},
    {201, "GC statics"},
    {202, "thread statics"},
    {204, "type manager"},
    {205, "eager static constructors"},
    {206, "frozen objects"},
    {207, "dehydrated data"},
    {208, "thread static offsets"},
    {209, "interface dispatch cell info"},
    {210, "interface dispatch cells"},
    {212, "import address tables"},
    {213, "module initializers"},
    {214, "generic virtual dispatch cell info"},
    {215, "generic virtual dispatch cells"},
    {301, "type map"},
    {302, "array map"},
    {303, "pointer type map"},
    {304, "function pointer type map"},
    {306, "invoke map"},
    {307, "virtual invoke map"},
    {308, "references"},
    {309, "field map"},
    {310, "static constructor map"},
    {311, "byref type map"},
    {313, "metadata"},
    {315, "unboxing stub map"},
    {316, "struct marshalling stubs"},
    {317, "delegate marshalling stubs"},
    {318, "generic virtual methods"},
    {319, "interface generic virtual methods"},
    {321, "type templates"},
    {322, "method templates"},
    {324, "resource index"},
    {325, "resources"},
    {326, "stack trace metadata"},
    {327, "stack trace map"},
    {328, "line numbers"},
    {329, "line number documents"},
    {330, "native layouts"},
    {331, "native layout references"},
    {332, "generic types"},
    {333, "generic statics references"},
    {334, "generic statics"},
    {335, "generic method dictionaries"},
    {336, "exact method instantiations"},
    {340, "external type map"},
    {341, "proxy type map"},
};

constexpr std::string_view signature("RTR\0", 4);
constexpr uint64_t header_size = 16;
constexpr uint64_t count_at = 12;
constexpr uint64_t row_size_at = 14;

// The signature also occurs in the runtime's code and in embedded ReadyToRun assemblies.
bool is_header(Bytes bytes) {
  if (!bytes.has(0, header_size + 4) || !bytes.chars().starts_with(signature)) return false;
  const uint8_t row_size = bytes.u8(row_size_at);
  const uint32_t first_id = bytes.u32(header_size);
  return (row_size == 12 || row_size == 16 || row_size == 24) && bytes.u8(row_size_at + 1) == 1 &&
         first_id >= 200 && first_id < 400;
}

std::optional<Rva> search_for_header(const AddressSpace& memory) {
  uint64_t searched_up_to = 0;  // in the file, which many segments could map again and again
  for (const Segment& segment : memory.segments()) {
    const Bytes& bytes = segment.bytes;
    if (segment.executable || segment.name == ".rsrc" || bytes.empty()) continue;
    if (bytes.file_offset() != 0 && bytes.file_offset() + bytes.size() <= searched_up_to) continue;
    searched_up_to = bytes.file_offset() + bytes.size();
    for (uint64_t at = -segment.address.value % 4; bytes.has(at, header_size); at += 4) {
      if (bytes.slice(at, 4).chars() == signature && is_header(bytes.from(at))) {
        return segment.address + at;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string_view section_name(SectionId id) {
  for (const auto& [number, name] : section_names) {
    if (number == static_cast<uint32_t>(id)) return name;
  }
  return "unknown";
}

std::optional<Rva> ModuleHeader::locate(const Executable& executable) {
  const std::optional<Region> modules = executable.section("__modules");
  if (!modules) {
    const bool would_have_one = executable.section(".text") || executable.as<MachOFile>();
    return would_have_one ? std::nullopt : search_for_header(executable.memory());
  }
  if (executable.memory().try_from(modules->address).empty()) {
    if (executable.missing_bytes() > 0) throw_damaged("is cut short before its module header");
    throw_unusable("is the debug file of a NativeAOT program: name the program itself");
  }
  const std::optional<Rva> header = executable.pointer_at(modules->address);
  if (!header || !is_header(executable.memory().try_from(*header))) {
    throw_damaged("the __modules section does not lead to a NativeAOT module header");
  }
  return header;
}

ModuleHeader::ModuleHeader(const Executable& executable, Rva address) : address_(address) {
  const Bytes header = executable.memory().from(address, "module header");
  major_ = header.u16(4);
  minor_ = header.u16(6);
  for (const Release& release : releases) {
    if (release.header_major <= major_) release_ = &release;
  }
  if (release_ == nullptr) {
    throw_unusable("is a NativeAOT program of format {}.{}, from before .NET 8", major_, minor_);
  }

  // A long row has flags and both ends. A short one has the length, then the start.
  constexpr uint32_t has_end = 1;
  const uint64_t row_size = header.u8(row_size_at);
  for (uint64_t i = 0; i < header.u16(count_at); ++i) {
    const uint64_t at = header_size + i * row_size;
    const Bytes row = header.slice(at, row_size);
    const std::optional<Rva> start = executable.pointer_at(address + at + 8);
    if (!start) continue;
    uint64_t size = row.u32(4);
    if (row_size == 24) {
      const auto end = (size & has_end) != 0 ? executable.pointer_at(address + at + 16) : start;
      size = end.value_or(*start) - *start;
    }
    sections_.push_back({static_cast<SectionId>(row.u32(0)), {*start, size}});
  }
}

Region ModuleHeader::section(SectionId id) const {
  const auto found = std::ranges::find(sections_, id, &Section::id);
  return found != sections_.end() ? found->region : Region();
}

}  // namespace aotscope::nativeaot
