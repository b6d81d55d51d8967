#include "r2r/header.h"

#include <algorithm>

#include "base/cursor.h"
#include "base/error.h"

namespace aotscope::r2r {
namespace {

// From id 100.
constexpr const char* section_names[] = {"CompilerIdentifier",
                                         "ImportSections",
                                         "RuntimeFunctions",
                                         "MethodDefEntryPoints",
                                         "ExceptionInfo",
                                         "DebugInfo",
                                         "DelayLoadMethodCallThunks",
                                         "AvailableTypesV1",
                                         "AvailableTypes",
                                         "InstanceMethodEntryPoints",
                                         "InliningInfo",
                                         "ProfileDataInfo",
                                         "ManifestMetadata",
                                         "AttributePresence",
                                         "InliningInfo2",
                                         "ComponentAssemblies",
                                         "OwnerCompositeExecutable",
                                         "PgoInstrumentationData",
                                         "ManifestAssemblyMvids",
                                         "CrossModuleInlineInfo",
                                         "HotColdMap",
                                         "MethodIsGenericMap",
                                         "EnclosingTypeMap",
                                         "TypeGenericInfoMap",
                                         "ExternalTypeMaps",
                                         "ProxyTypeMaps",
                                         "TypeMapAssemblyTargets"};

// From bit 0.
constexpr std::string_view flag_bit_names[] = {"platform-neutral-source",
                                               "skip-type-validation",
                                               "partial",
                                               "nonshared-pinvoke-stubs",
                                               "embedded-il",
                                               "component",
                                               "multi-module-version-bubble",
                                               "unrelated-code",
                                               "platform-native-image",
                                               "stripped-il-bodies",
                                               "stripped-inlining-info",
                                               "stripped-debug-info"};

struct VersionRow {
  Version first;
  uint8_t gc_info;
  std::string_view release;  // of the major version of `first`
};

// Each row holds until the next.
constexpr VersionRow versions[] = {{{1, 0}, 1, ".NET Core 1"}, {{2, 0}, 2, ".NET Core 2"},
                                   {{3, 0}, 2, ".NET Core 3"}, {{4, 0}, 2, ".NET 5"},
                                   {{5, 0}, 2, ".NET 6"},      {{8, 0}, 2, ".NET 7"},
                                   {{9, 0}, 2, ".NET 8"},      {{9, 2}, 3, ""},
                                   {{10, 0}, 3, ".NET 9"},     {{11, 0}, 4, ""},
                                   {{16, 0}, 4, ".NET 10"},    {{21, 0}, 5, ""},
                                   {{26, 0}, 5, ".NET 11"}};

const VersionRow& row_of(Version version) {
  const auto* after = std::ranges::upper_bound(versions, version, {}, &VersionRow::first);
  return after == versions ? *after : after[-1];
}

}  // namespace

std::string_view section_name(SectionId id) {
  const uint32_t index = static_cast<uint32_t>(id) - static_cast<uint32_t>(SectionId::compiler);
  return index < std::size(section_names) ? section_names[index] : "unknown";
}

Directory Directory::read(Bytes bytes) {
  // No version has a tenth as many, and every look-up scans them.
  constexpr uint32_t most_sections = 1000;
  Cursor cursor(bytes.named("ReadyToRun header"));
  Directory directory{.flags = cursor.u32()};
  const uint32_t count = cursor.checked_count(cursor.u32(), sizeof(Section));
  if (count > most_sections) cursor.fail("too many sections");
  directory.sections.resize(count);
  for (Section& section : directory.sections) section = cursor.read<Section>();
  return directory;
}

Bytes Directory::section(const AddressSpace& memory, SectionId id) const {
  const auto found = std::ranges::find(sections, id, &Section::id);
  if (found == sections.end() || found->range.size == 0) return {};
  return memory.from(found->range.address(), section_name(id).data()).clipped(0, found->range.size);
}

std::vector<std::string> Directory::flag_names() const {
  std::vector<std::string> names;
  for (unsigned bit = 0; bit < 32; ++bit) {
    if ((flags >> bit & 1) == 0) continue;
    names.push_back(bit < std::size(flag_bit_names) ? std::string(flag_bit_names[bit])
                                                    : format("{:#x}", 1U << bit));
  }
  return names;
}

std::string Version::text() const { return format("{}.{}", major_part, minor_part); }

bool Version::is_known() const {
  return major_part >= 1 && major_part <= std::end(versions)[-1].first.major_part;
}

std::string_view Version::release() const {
  const VersionRow& row = row_of(*this);
  return row.first.major_part == major_part ? row.release : "";
}

uint8_t Version::gc_info_version() const { return row_of(*this).gc_info; }

bool Header::has_signature(Bytes bytes) {
  return bytes.chars().starts_with(std::string_view("RTR\0", 4));
}

Header Header::read(Bytes bytes) {
  bytes = bytes.named("ReadyToRun header");
  if (!has_signature(bytes)) bytes.fail(0, "wrong signature");
  return {bytes.read<Version>(4), Directory::read(bytes.from(8))};
}

Platform Platform::of_machine(uint16_t machine) {
  constexpr std::pair<uint16_t, Os> systems[] = {
      {0, Os::windows},     {0x7b79, Os::linux_os}, {0x4644, Os::macos}, {0xadc4, Os::freebsd},
      {0x1993, Os::netbsd}, {0xadc5, Os::openbsd},  {0x1992, Os::sunos}};
  for (const auto& [mask, os] : systems) {
    switch (machine ^ mask) {
      case 0x8664:
        return {&cpu_of(Arch::x64), os};
      case 0x014c:
        return {&cpu_of(Arch::x86), os};
      case 0xaa64:
        return {&cpu_of(Arch::arm64), os};
      case 0x01c4:
        return {&cpu_of(Arch::arm), os};
      case 0x5064:
        throw_unusable("is a ReadyToRun image for RISC-V, which is not supported");
      case 0x6264:
        throw_unusable("is a ReadyToRun image for LoongArch, which is not supported");
      default:
        break;
    }
  }
  throw_unusable("is a ReadyToRun image for an unknown CPU (machine {:#06x})", machine);
}

}  // namespace aotscope::r2r
