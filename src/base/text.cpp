#include "base/text.h"

namespace aotscope {

void Text::grow(size_t count) {
  capacity_ = std::max({size_ + count + 1, 2 * capacity_, size_t{256}});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
}

}  // namespace aotscope
