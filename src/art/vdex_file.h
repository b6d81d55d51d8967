#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"

// From Android 8, what does not depend on the CPU lies beside the OAT file in a vdex file: the
// checksum of each dex file, what the verifier found, and often the dex files themselves. They are
// left out if the app's archive holds them uncompressed. Up to version 021 the parts follow each
// other, with their sizes in the header; 027 has a table of sections.

namespace aotscope::art {

struct VdexFile {
  static bool has_signature(Bytes file) { return file.chars().starts_with("vdex"); }
  // Throws if the version is not known.
  explicit VdexFile(Bytes file);

  std::string_view version;
  std::vector<uint32_t> checksums;
  std::vector<Bytes> dex_files;  // none, or one for each checksum; each runs to the file's end
  uint32_t verifier_bytes = 0;
  // If not 0, the bytecode was rewritten with instructions that only this device's ART runs.
  uint32_t quickening_bytes = 0;
};

}  // namespace aotscope::art
