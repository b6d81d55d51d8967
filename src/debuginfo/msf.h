#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/lazy.h"

// A Windows PDB is a multi-stream file (MSF): a small file system of equal blocks. The first block
// leads to the directory, which has each numbered stream's size and then each one's blocks.
//
// LLVM's PDB library does not decode the records of managed code, and ends the process on some
// damaged files, so the few streams that lines need are read here and in pdb_file.h.

namespace aotscope {

class Msf {
 public:
  static bool has_signature(Bytes file);
  explicit Msf(Bytes file);

  // Empty if there is no such stream. The bytes last as long as this object and the file.
  Bytes stream(uint32_t number, const char* label) const;

 private:
  struct Stream {
    uint32_t size = 0;
    Bytes blocks;
    Lazy<std::vector<uint8_t>> gathered;
  };

  uint64_t blocks_in(uint64_t size) const { return (size + block_size_ - 1) / block_size_; }
  std::vector<uint8_t> gather(Bytes blocks, uint32_t size) const;

  Bytes file_;
  uint64_t block_size_ = 0;
  std::vector<uint8_t> directory_;
  std::vector<Stream> streams_;
};

}  // namespace aotscope
