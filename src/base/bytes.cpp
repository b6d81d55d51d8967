#include "base/bytes.h"

#include "base/error.h"

namespace aotscope {

std::string_view Bytes::c_string(uint64_t offset) const {
  const std::string_view rest = from(offset).chars();
  const size_t end = rest.find('\0');
  if (end == std::string_view::npos) fail(offset, "a string has no end");
  return rest.substr(0, end);
}

void Bytes::fail(uint64_t offset, std::string_view cause) const {
  throw_damaged("{} at file offset {:#x}: {}", label_, file_offset_ + offset, cause);
}

void Bytes::fail_bounds(uint64_t offset, uint64_t count) const {
  fail(offset, offset > size_
                   ? format("truncated, or a wrong offset: {} bytes past the end", offset - size_)
                   : format("truncated: needs {} bytes, has {}", count, size_ - offset));
}

}  // namespace aotscope
