#include "open/unmapped_assembly.h"

#include "open/mapped_file.h"

namespace aotscope {
namespace {

constexpr uint64_t header_size = 4096;

// The headers are the same in either layout, so see in which the CLI header makes sense.
bool has_cli_header_by_address(const Memory& memory, ProcessAddress header, const PeFile& pe) {
  const DataDirectory cli = pe.directory(PeFile::Directory::cli_header);
  return cli.size != 0 && memory.try_get<uint32_t>(header + cli.rva) == cli.size;
}

}  // namespace

std::unique_ptr<LoadedModule> open_unmapped_assembly(const Process& process, ProcessAddress header,
                                                     std::string_view recorded_path,
                                                     Environment environment) {
  const Bytes first_page = process.memory->read_some(header, header_size);
  if (!PeFile::has_signature(first_page)) return nullptr;
  const PeFile pe(first_page);
  const bool loaded = has_cli_header_by_address(*process.memory, header, pe);
  const Mapping mapping{.start = header,
                        .size = pe.image_size(),
                        .path = recorded_path.empty() ? format("[assembly at {:#x}]", header.value)
                                                      : std::string(recorded_path),
                        .whole_module = loaded};
  return LoadedModule::open(MappedFile(process, environment.resolver, mapping), environment);
}

}  // namespace aotscope
