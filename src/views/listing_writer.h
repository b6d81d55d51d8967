#pragma once

#include <memory>

#include "base/escape.h"
#include "tasks/listing.h"
#include "views/palette.h"

// What the text and JSON views of a listing share. A large image has millions of lines, so their
// common parts are written through a pointer, into room that was reserved once for the line.

namespace aotscope {

class ListingWriter {
 public:
  virtual ~ListingWriter() = default;
  virtual void write(const Listing& listing, std::string_view name, Text& out) = 0;
};

std::unique_ptr<ListingWriter> make_text_writer(const Image& image, const Palette& palette,
                                                bool with_bytes);
std::unique_ptr<ListingWriter> make_json_writer(const Image& image, bool with_bytes);

// Enough for an address, the bytes, the text of an encoding, and what the put functions overshoot.
inline constexpr size_t line_room = 640;

inline char* put(char* at, std::string_view text) {
  std::memcpy(at, text.data(), text.size());
  return at + text.size();
}

// For text with Encoding::text_slack readable bytes after it. One fixed block takes no branch.
inline char* put_padded(char* at, std::string_view text) {
  constexpr size_t block = 48;  // longer than nearly every instruction
  if (text.size() > block) [[unlikely]] {
    return put(at, text);
  }
  std::memcpy(at, text.data(), block);
  return at + text.size();
}

inline unsigned hex_digits(uint64_t value) { return (std::bit_width(value | 1) + 3) / 4; }

// The last 1 to 8 hexadecimal digits, made all at once in a register.
inline char* put_short_hex(char* at, uint32_t value, unsigned digits) {
  constexpr uint64_t ones = 0x0101010101010101;
  uint64_t spread = value;
  spread = (spread | spread << 16) & 0x0000ffff0000ffff;
  spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
  spread = __builtin_bswap64((spread | spread << 4) & 15 * ones);
  const uint64_t letters = (spread + 6 * ones) >> 4 & ones;
  spread = (spread + '0' * ones + letters * ('a' - '9' - 1)) >> 8 * (8 - digits);
  std::memcpy(at, &spread, sizeof spread);
  return at + digits;
}

inline char* put_hex(char* at, uint64_t value, unsigned digits) {
  if (digits > 8) [[unlikely]] {
    at = put_short_hex(at, static_cast<uint32_t>(value >> 32), digits - 8);
    digits = 8;
  }
  return put_short_hex(at, static_cast<uint32_t>(value), digits);
}

inline char* put_bytes(char* at, std::span<const uint8_t> bytes) {
  for (const uint8_t byte : bytes) at = put_hex(at, byte, 2);
  return at;
}

// The name of each of a method's GC slots, spelled once, and fit for put_padded().
class SlotNames {
 public:
  void spell(const GcMap& gc, const Cpu& cpu);
  std::string_view operator[](uint32_t slot) const {
    return {text_.view().data() + ends_[slot], ends_[slot + 1] - ends_[slot]};
  }

 private:
  Text text_;
  std::vector<uint32_t> ends_;
};

// As one hexadecimal number.
void spell_literal(const Bytes& literal, Text& out);

// Its name, or "arg1" or "loc0".
void spell_variable(const Variable& variable, Text& out);

inline std::string_view clause_kind_name(Clause::Kind kind) {
  constexpr std::array names = {"catch", "filter", "finally", "fault"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace aotscope
