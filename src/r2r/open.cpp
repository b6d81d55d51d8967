#include "r2r/open.h"

#include "base/limits.h"
#include "r2r/il_image.h"
#include "r2r/r2r_image.h"

namespace aotscope::r2r {
namespace {

void report_truncation(const ImageFile& file, uint64_t missing_bytes) {
  if (missing_bytes == 0) return;
  file.environment.diagnostics.damage(
      file.input.path,
      {Error::Kind::damaged,
       format("the file is truncated: {} bytes of its sections are missing", missing_bytes)});
}

void read_components(ImageFile& file) {
  if (!file.is_composite()) {
    file.components.push_back({.directory = file.header.directory});
    return;
  }
  for (Cursor cursor(file.section(SectionId::components));
       cursor.remaining() >= 2 * sizeof(DataDirectory);) {
    if (file.components.size() == Limits::components) cursor.fail("too many components");
    Component& component = file.components.emplace_back();
    component.cli_header = cursor.read<DataDirectory>();
    const auto directory = cursor.read<DataDirectory>();
    file.attempt([&] {
      component.directory =
          Directory::read(file.memory().from(directory.address(), "component header"));
    });
  }
}

std::shared_ptr<const Image> finish_opening(ImageFile file, Bytes header) {
  file.header = Header::read(header);
  if (!file.header.version.is_known()) {
    file.environment.diagnostics.warn(
        file.input.path,
        format("ReadyToRun version {} is not one that this program knows; it is read "
               "as the nearest known one, and results may be wrong",
               file.header.version.text()));
  }
  // From .NET 10 a composite image has a CLI header too, but it is no assembly.
  if (!file.section(SectionId::components).empty()) file.assembly = nullptr;
  if (file.assembly && (file.header.directory.flags & Directory::component) != 0) {
    return std::make_shared<IlImage>(std::move(file));
  }
  read_components(file);
  return std::make_shared<R2rImage>(std::move(file));
}

// The compiler lets a host choose the export's name.
std::optional<Bytes> exported_header(const PeFile& pe) {
  for (const PeFile::Export& exported : pe.exports()) {
    const Bytes bytes = pe.memory().try_from(exported.address);
    if (exported.name == "RTR_HEADER" || Header::has_signature(bytes)) return bytes;
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const Image> open_pe(const Input& input, Environment environment,
                                     PeFile::Layout layout) {
  ImageFile file{.input = input,
                 .environment = environment,
                 .pe = std::make_shared<PeFile>(input.bytes, layout)};
  report_truncation(file, file.pe->missing_bytes());
  if (!clr::Assembly::is_one(*file.pe)) {
    const std::optional<Bytes> header = exported_header(*file.pe);
    if (!header) return nullptr;
    file.platform = Platform::of_machine(file.pe->machine());
    return finish_opening(std::move(file), *header);
  }

  file.assembly = std::make_shared<clr::Assembly>(input, layout);
  const DataDirectory native_header = file.assembly->cli_header().native_header;
  if (native_header.rva == 0) return std::make_shared<IlImage>(file.assembly, environment);
  const Bytes header = file.memory().from(native_header.address(), "ReadyToRun header");
  if (header.chars().starts_with("NGE")) {
    throw_unusable("is an NGen image, which is not supported: only ReadyToRun is");
  }
  file.platform = Platform::of_machine(file.pe->machine());
  return finish_opening(std::move(file), header);
}

std::shared_ptr<const Image> open_macho(const Input& input, Environment environment) {
  ImageFile file{.input = input,
                 .environment = environment,
                 .macho = std::make_shared<MachOFile>(input.bytes)};
  const std::optional<Rva> address = file.macho->find_export("RTR_HEADER");
  if (!address) return nullptr;
  report_truncation(file, file.macho->missing_bytes());
  if (!file.macho->arch()) throw_unusable("is a ReadyToRun image for an unknown CPU");
  file.platform = {&cpu_of(*file.macho->arch()), Os::macos};
  const Bytes header = file.memory().from(*address, "ReadyToRun header");
  return finish_opening(std::move(file), header);
}

}  // namespace aotscope::r2r
