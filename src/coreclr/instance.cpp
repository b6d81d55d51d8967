#include "coreclr/instance.h"

#include "base/escape.h"

namespace aotscope::coreclr {
namespace {

constexpr uint64_t longest_text = 4096;

}  // namespace

std::string Instance::utf8_at(ProcessAddress text) const {
  const std::string_view chars = memory.read_some(text, longest_text).chars();
  return std::string(chars.substr(0, chars.find('\0')));
}

std::string Instance::utf16_at(ProcessAddress text) const {
  const Bytes bytes = memory.read_some(text, 2 * longest_text);
  uint64_t size = 0;
  while (bytes.has(size, 2) && bytes.u16(size) != 0) size += 2;
  return to_utf8(bytes.slice(0, size));
}

}  // namespace aotscope::coreclr
