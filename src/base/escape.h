#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/text.h"

// Text from a file is arbitrary bytes. These wrappers are how it reaches a terminal or JSON.

namespace aotscope {

// Control characters, direction overrides and invalid UTF-8 become \xNN or \uNNNN.
struct Printable {
  std::string_view text;
};
Text& operator<<(Text& out, Printable text);

// With its quotes. Invalid UTF-8 becomes U+FFFD.
struct JsonString {
  std::string_view text;
};
Text& operator<<(Text& out, JsonString text);

// UTF-16 as a C# or Java literal, with its quotes.
struct StringLiteral {
  Bytes utf16;
};
Text& operator<<(Text& out, StringLiteral literal);

// An unpaired surrogate becomes U+FFFD.
std::string to_utf8(Bytes utf16);

// Two lower-case digits a byte.
std::string to_hex(std::span<const uint8_t> bytes);

}  // namespace aotscope
