#include "container/address_space.h"

#include <algorithm>

#include "base/error.h"

namespace aotscope {

void AddressSpace::add(Segment segment) {
  if (segment.size == 0) return;
  const auto after = std::ranges::upper_bound(segments_, segment.address, {}, &Segment::address);
  segments_.insert(after, std::move(segment));
}

const Segment* AddressSpace::segment_at(Rva address) const {
  const auto after = std::ranges::upper_bound(segments_, address, {}, &Segment::address);
  if (after == segments_.begin()) return nullptr;
  const Segment& segment = after[-1];
  return address.within(segment.address, segment.size) ? &segment : nullptr;
}

Bytes AddressSpace::try_from(Rva address) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr) return {};
  return segment->bytes.clipped(address - segment->address, segment->size);
}

Bytes AddressSpace::from(Rva address, const char* label) const {
  const Bytes bytes = try_from(address);
  if (bytes.empty()) {
    throw_damaged("{} at address {:#x}: {}", label, address.value,
                  segment_at(address) ? "the file has no bytes there" : "outside every section");
  }
  return bytes.named(label);
}

}  // namespace aotscope
