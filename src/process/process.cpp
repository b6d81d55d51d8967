#include "process/process.h"

#include <algorithm>

namespace aotscope {

const Mapping* Process::mapping_at(ProcessAddress address) const {
  const auto after = std::ranges::upper_bound(mappings, address, {}, &Mapping::start);
  if (after == mappings.begin() || !std::prev(after)->contains(address)) return nullptr;
  return &*std::prev(after);
}

}  // namespace aotscope
