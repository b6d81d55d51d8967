#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace aotscope {

struct Segment {
  std::string name;
  Rva address;
  uint64_t size = 0;  // in memory; `bytes` may be shorter
  Bytes bytes;
  bool executable = false;
};

// An image as it would lie in memory, whichever container holds it.
class AddressSpace {
 public:
  void add(Segment segment);

  const std::vector<Segment>& segments() const { return segments_; }
  const Segment* segment_at(Rva address) const;

  // From `address` to the end of its segment. Empty if the file has no bytes there.
  Bytes try_from(Rva address) const;
  // The same, but throws a damage error that names `label`.
  Bytes from(Rva address, const char* label) const;
  Bytes slice(Rva address, uint64_t size, const char* label) const {
    return size == 0 ? Bytes().named(label) : from(address, label).slice(0, size);
  }

 private:
  std::vector<Segment> segments_;  // by address
};

}  // namespace aotscope
