#include "debuginfo/msf.h"

#include <algorithm>
#include <bit>

#include "base/cursor.h"

namespace aotscope {

bool Msf::has_signature(Bytes file) {
  return file.chars().starts_with("Microsoft C/C++ MSF 7.00\r\n\032DS");
}

Msf::Msf(Bytes file) : file_(file.named("Windows PDB")), block_size_(file_.u32(32)) {
  constexpr uint32_t deleted_stream = UINT32_MAX;
  if (!std::has_single_bit(block_size_) || block_size_ < 512) file_.fail(32, "a wrong block size");
  const uint64_t block_count = file_.u32(40);
  file_.require(0, block_count * block_size_);

  const uint32_t directory_size = file_.u32(44);
  if (directory_size > file_.size()) file_.fail(44, "the directory is larger than the file");
  const auto map_size = static_cast<uint32_t>(4 * blocks_in(directory_size));
  const std::vector<uint8_t> map = gather(file_.from(52), map_size);
  directory_ = gather(Bytes(map, "PDB directory map"), directory_size);

  Cursor directory(Bytes(directory_, "PDB directory"));
  streams_ = std::vector<Stream>(directory.checked_count(directory.u32(), 4));
  Cursor sizes(directory.take(4 * streams_.size()));
  uint64_t blocks_used = 0;
  for (Stream& stream : streams_) {
    const uint32_t size = sizes.u32();
    stream.size = size == deleted_stream ? 0 : size;
    stream.blocks = directory.take(4 * blocks_in(stream.size));
    blocks_used += blocks_in(stream.size);
  }
  if (blocks_used > block_count) directory.fail("the streams have more blocks than the file");
}

Bytes Msf::stream(uint32_t number, const char* label) const {
  if (number >= streams_.size() || streams_[number].size == 0) return Bytes().named(label);
  const Stream& stream = streams_[number];
  const std::vector<uint8_t>& gathered = stream.gathered.get([&] {
    for (uint64_t at = 4; at < stream.blocks.size(); at += 4) {
      if (stream.blocks.u32(at) != stream.blocks.u32(at - 4) + 1) {
        return gather(stream.blocks, stream.size);
      }
    }
    return std::vector<uint8_t>();  // in one piece, so it is read in place
  });
  const uint64_t start = stream.blocks.u32(0) * block_size_;
  if (gathered.empty()) return file_.slice(start, stream.size).named(label);
  return {gathered.data(), gathered.size(), label, start};
}

std::vector<uint8_t> Msf::gather(Bytes blocks, uint32_t size) const {
  std::vector<uint8_t> out;
  out.reserve(size);
  for (Cursor numbers(blocks); out.size() < size;) {
    const auto block =
        file_.slice(numbers.u32() * block_size_, std::min(block_size_, size - out.size())).span();
    out.insert(out.end(), block.begin(), block.end());
  }
  return out;
}

}  // namespace aotscope
