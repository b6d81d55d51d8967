#include "process/process.h"

#include <algorithm>

namespace aotscope {

void Process::set_mappings(std::vector<Mapping> found) {
  std::ranges::sort(found, {}, &Mapping::start);
  mappings.clear();
  for (Mapping& mapping : found) {
    if (mapping.size == 0 || mapping.size > UINT64_MAX - mapping.start.value) continue;
    if (!mappings.empty() && mappings.back().contains(mapping.start)) continue;
    mappings.push_back(std::move(mapping));
  }
}

const Mapping* Process::mapping_at(ProcessAddress address) const {
  const auto after = std::ranges::upper_bound(mappings, address, {}, &Mapping::start);
  if (after == mappings.begin() || !std::prev(after)->contains(address)) return nullptr;
  return &*std::prev(after);
}

}  // namespace aotscope
