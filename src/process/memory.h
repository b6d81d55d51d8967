#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace aotscope {

// The address space of a process, of which a dump may hold any part. All Bytes last as long as the
// Memory, and their errors give addresses as offsets. For one thread at a time.
class Memory {
 public:
  virtual ~Memory() = default;

  // As many of the `size` bytes as are present, from the first on. Bytes that do not lie side by
  // side in the dump are copied, so ask for little more than is needed.
  Bytes read_some(ProcessAddress address, uint64_t size, const char* label = "memory") const;
  // All of them, or an Error of the kind `unusable`: a small dump is not a damaged one.
  Bytes read(ProcessAddress address, uint64_t size, const char* label = "memory") const;

  template <typename T>
  std::optional<T> try_get(ProcessAddress address) const {
    const Bytes bytes = read_some(address, sizeof(T));
    if (bytes.size() < sizeof(T)) return std::nullopt;
    return bytes.read<T>(0);
  }
  uint8_t u8(ProcessAddress address) const { return read(address, 1).u8(0); }
  uint16_t u16(ProcessAddress address) const { return read(address, 2).u16(0); }
  uint32_t u32(ProcessAddress address) const { return read(address, 4).u32(0); }
  uint64_t u64(ProcessAddress address) const { return read(address, 8).u64(0); }
  // Only 64-bit processes are read.
  ProcessAddress pointer(ProcessAddress address) const { return ProcessAddress(u64(address)); }

  // The bytes from `address` on that lie in one piece, never copied. There may be more or fewer
  // than `wanted`, and none only if the first is absent.
  virtual Bytes piece_at(ProcessAddress address, uint64_t wanted) const = 0;
  // Where present bytes may start again, after an absent one.
  virtual ProcessAddress next_held(ProcessAddress absent) const;

 private:
  Bytes join_pieces(ProcessAddress address, uint64_t size) const;

  mutable std::multimap<ProcessAddress, std::vector<uint8_t>> joined_;
};

// The ranges of memory that a dump stores.
class StoredMemory final : public Memory {
 public:
  struct Range {
    ProcessAddress start;
    Bytes bytes;
  };

  // `owner` keeps the bytes alive.
  StoredMemory(std::vector<Range> ranges, std::shared_ptr<const void> owner);

  Bytes piece_at(ProcessAddress address, uint64_t wanted) const override;
  ProcessAddress next_held(ProcessAddress absent) const override;

 private:
  std::vector<Range> ranges_;  // by address, and apart
  std::shared_ptr<const void> owner_;
};

}  // namespace aotscope
