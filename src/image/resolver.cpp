#include "image/resolver.h"

#include "base/escape.h"
#include "base/format.h"

namespace aotscope {

// The letter case of each key is the one that case-sensitive servers expect.

BuildKey BuildKey::of_pe(uint32_t timestamp, uint32_t image_size) {
  return {Kind::pe, format("{:08X}{:x}", timestamp, image_size)};
}

BuildKey BuildKey::of_windows_pdb(const Guid& guid, uint32_t age) {
  return {Kind::pdb, format("{}{:x}", guid.digits(), age)};
}

BuildKey BuildKey::of_portable_pdb(const Guid& guid) {
  return {Kind::pdb, guid.digits() + "FFFFFFFF"};
}

BuildKey BuildKey::of_bytes(Kind kind, Bytes id) {
  return {id.empty() ? Kind::none : kind, to_hex(id.span())};
}

}  // namespace aotscope
