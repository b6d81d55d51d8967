#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// One line of llvm-symbolizer's or addr2line's input:
//
//     [CODE|DATA|FRAME] [MODULE] ADDRESS | NAME[+OFFSET] | TOKEN+OFFSET
//
// Other words on the line, such as a log's prefix, are passed over.

namespace aotscope {

struct SymbolRequest {
  enum class Subject : uint8_t { code, data, frame };
  enum class Form : uint8_t { blank, unreadable, address, name, token };

  Subject subject = Subject::code;
  Form form = Form::blank;
  std::string_view module;  // empty if the line names none
  std::string_view name;
  uint64_t number = 0;  // the address or the token
  uint64_t offset = 0;  // from the name or the token
};

struct RequestSyntax {
  bool has_default_module = false;
  bool always_hex = false;  // as in addr2line
};

// The result points into `line`.
SymbolRequest parse_symbol_request(std::string_view line, RequestSyntax syntax);

// Hexadecimal, unless it looks decimal: only digits, and no zero in front.
std::optional<uint64_t> parse_address(std::string_view text, bool always_hex = false);

}  // namespace aotscope
