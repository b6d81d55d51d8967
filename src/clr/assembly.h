#pragma once

#include "base/input.h"
#include "base/lazy.h"
#include "clr/metadata.h"
#include "container/pe.h"

namespace aotscope::clr {

// The CLI header, which makes a PE file a .NET assembly.
struct CliHeader {
  DataDirectory metadata;
  uint32_t flags = 0;
  DataDirectory native_header;  // ReadyToRun's or NGen's

  static CliHeader read(const AddressSpace& memory, DataDirectory where);
  Bytes metadata_bytes(const AddressSpace& memory) const;
};

// A PE file with a CLI header.
class Assembly {
 public:
  static bool is_one(const PeFile& pe) {
    return pe.directory(PeFile::Directory::cli_header).rva != 0;
  }

  // Throws if the file is not an assembly.
  explicit Assembly(Input input, PeFile::Layout layout = PeFile::Layout::file);

  const Input& input() const { return input_; }
  const PeFile& pe() const { return pe_; }
  const CliHeader& cli_header() const { return cli_header_; }
  const Metadata& metadata() const;

 private:
  Input input_;
  PeFile pe_;
  CliHeader cli_header_;
  Lazy<Metadata> metadata_;
};

}  // namespace aotscope::clr
