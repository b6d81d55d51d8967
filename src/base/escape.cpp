#include "base/escape.h"

#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

namespace aotscope {
namespace {

constexpr char32_t invalid = 0xffffffff;
constexpr char32_t replacement = 0xfffd;

// Characters that a terminal acts on, or that reorder or break the text around them.
bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

bool is_surrogate(char32_t c) { return c >= 0xd800 && c < 0xe000; }

// Removes one character from the front of `text`, or one byte if it is not UTF-8.
char32_t take_utf8(std::string_view& text) {
  const auto* start = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* next = start;
  llvm::UTF32 c = 0;
  const bool valid = llvm::convertUTF8Sequence(&next, start + text.size(), &c,
                                               llvm::strictConversion) == llvm::conversionOK;
  text.remove_prefix(valid ? next - start : 1);
  return valid ? c : invalid;
}

// Unpaired surrogates reach `visit` as they are: a literal shows them.
template <typename Visit>
void for_each_utf16(Bytes utf16, Visit visit) {
  for (size_t at = 0; utf16.has(at, 2); at += 2) {
    char32_t c = utf16.u16(at);
    if (c >> 10 == 0x36 && utf16.has(at + 2, 2) && utf16.u16(at + 2) >> 10 == 0x37) {
      at += 2;
      c = 0x10000 + ((c & 0x3ff) << 10) + (utf16.u16(at) & 0x3ff);
    }
    visit(c);
  }
}

void append_utf8(Text& out, char32_t c) {
  char* end = out.reserve(UNI_MAX_UTF8_BYTES_PER_CODE_POINT);
  llvm::ConvertCodePointToUTF8(c, end);
  out.commit(end);
}

// The escapes that C#, Java and JSON share.
void append_quoted(Text& out, char32_t c) {
  if (c == '"' || c == '\\') {
    out << '\\' << static_cast<char>(c);
  } else if (c == '\n' || c == '\r' || c == '\t') {
    out << (c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
  } else if (is_control(c) || is_surrogate(c)) {
    out << "\\u" << HexDigits{c, 4};
  } else {
    append_utf8(out, c);
  }
}

// Almost all text is plain ASCII, which is tested sixteen bytes at a time and copied whole.
template <bool Quoted>
bool is_plain(std::string_view text) {
  using Block = uint8_t __attribute__((vector_size(16)));
  const auto special = [](auto c) {
    return (c < 0x20) | (c >= 0x7f) | (c == (Quoted ? '"' : 0)) | (c == (Quoted ? '\\' : 0));
  };
  if (text.size() < sizeof(Block)) {
    return std::ranges::none_of(text, [&](uint8_t c) { return special(c) != 0; });
  }
  const auto block_at = [&](size_t at) {
    Block block;
    std::memcpy(&block, text.data() + at, sizeof block);
    return special(block);
  };
  const size_t last = text.size() - sizeof(Block);
  auto found = block_at(last);
  for (size_t at = 0; at < last; at += sizeof(Block)) found |= block_at(at);
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(found);
  return (halves[0] | halves[1]) == 0;
}

}  // namespace

Text& operator<<(Text& out, Printable text) {
  if (is_plain<false>(text.text)) return out << text.text;
  for (std::string_view rest = text.text; !rest.empty();) {
    const auto first = static_cast<uint8_t>(rest.front());
    const char32_t c = take_utf8(rest);
    if (c == invalid || (c < 0x80 && is_control(c))) {
      out << "\\x" << HexDigits{first, 2};
    } else if (is_control(c)) {
      out << "\\u" << HexDigits{c, 4};
    } else {
      append_utf8(out, c);
    }
  }
  return out;
}

Text& operator<<(Text& out, JsonString text) {
  out << '"';
  if (is_plain<true>(text.text)) return out << text.text << '"';
  for (std::string_view rest = text.text; !rest.empty();) {
    const char32_t c = take_utf8(rest);
    append_quoted(out, c == invalid ? replacement : c);
  }
  return out << '"';
}

Text& operator<<(Text& out, StringLiteral literal) {
  out << '"';
  for_each_utf16(literal.utf16, [&](char32_t c) { append_quoted(out, c); });
  return out << '"';
}

std::string to_utf8(Bytes utf16) {
  Text out;
  for_each_utf16(utf16, [&](char32_t c) { append_utf8(out, is_surrogate(c) ? replacement : c); });
  return out.str();
}

std::string to_hex(std::span<const uint8_t> bytes) {
  return llvm::toHex(llvm::ArrayRef(bytes.data(), bytes.size()), /*LowerCase=*/true);
}

}  // namespace aotscope
