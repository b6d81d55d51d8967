#pragma once

#include <memory>
#include <vector>

#include "base/input.h"
#include "clr/assembly.h"
#include "clr/gcinfo/gc_info.h"
#include "container/macho.h"
#include "image/resolver.h"
#include "r2r/header.h"

namespace aotscope::r2r {

// One assembly whose code an image holds.
struct Component {
  Directory directory;
  DataDirectory cli_header;  // set if a composite image holds the assembly's IL too
};

// A ReadyToRun image's container and headers: what each of its tables is read from.
struct ImageFile {
  Input input;
  Environment environment;
  std::shared_ptr<const clr::Assembly> assembly;  // null for a composite image
  std::shared_ptr<const PeFile> pe;               // one of these two is set
  std::shared_ptr<const MachOFile> macho;
  Platform platform;
  Header header;
  std::vector<Component> components;  // a plain image is its own only one

  bool is_composite() const { return assembly == nullptr; }
  const Cpu& cpu() const { return *platform.cpu; }
  const AddressSpace& memory() const { return pe ? pe->memory() : macho->memory(); }
  Bytes section(SectionId id) const { return header.directory.section(memory(), id); }
  Bytes section(const Component& component, SectionId id) const {
    return component.directory.section(memory(), id);
  }

  // Code addresses in the tables have the Thumb bit on arm.
  Rva code_address(uint32_t stored) const {
    return Rva(cpu().arch == Arch::arm ? stored & ~1U : stored);
  }

  clr::GcInfoFormat gc_format() const {
    constexpr uint16_t first_with_x86_funclets = 14;
    return {cpu().arch, platform.os, header.version.gc_info_version(),
            header.version.major_part >= first_with_x86_funclets};
  }

  // Runs `step`, and reports an Error from it as damage to this file.
  template <typename Step>
  bool attempt(Step&& step) const {
    return environment.diagnostics.attempt(input.path, step);
  }
};

}  // namespace aotscope::r2r
