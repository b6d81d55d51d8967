#include "clr/assembly.h"

#include "base/error.h"

namespace aotscope::clr {
namespace {

PeFile pe_of_assembly(Bytes file, PeFile::Layout layout) {
  if (!PeFile::has_signature(file)) throw_unusable("is not a PE file");
  PeFile pe(file, layout);
  if (!Assembly::is_one(pe)) throw_unusable("is not a .NET assembly");
  return pe;
}

}  // namespace

CliHeader CliHeader::read(const AddressSpace& memory, DataDirectory where) {
  const Bytes header = memory.from(where.address(), "CLI header");
  return {header.read<DataDirectory>(8), header.u32(16), header.read<DataDirectory>(64)};
}

Bytes CliHeader::metadata_bytes(const AddressSpace& memory) const {
  return memory.from(metadata.address(), "metadata").clipped(0, metadata.size);
}

Assembly::Assembly(Input input, PeFile::Layout layout)
    : input_(std::move(input)),
      pe_(pe_of_assembly(input_.bytes, layout)),
      cli_header_(CliHeader::read(pe_.memory(), pe_.directory(PeFile::Directory::cli_header))) {}

const Metadata& Assembly::metadata() const {
  return metadata_.get([&] { return Metadata(cli_header_.metadata_bytes(pe_.memory())); });
}

}  // namespace aotscope::clr
