#include "base/guid.h"

#include "base/text.h"

namespace aotscope {

std::string Guid::digits() const {
  Text out;
  for (const int index : {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15}) {
    out << HexDigits{bytes[index], 2};
  }
  return out.str();
}

std::string Guid::text() const {
  std::string out = digits();
  for (const size_t at : {20, 16, 12, 8}) out.insert(at, 1, '-');
  return out;
}

}  // namespace aotscope
