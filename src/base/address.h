#pragma once

#include <compare>
#include <cstdint>

namespace aotscope {

// An address in one of several spaces, which never convert into each other silently.
template <typename Space>
struct Address {
  uint64_t value = 0;

  constexpr Address() = default;
  constexpr explicit Address(uint64_t number) : value(number) {}

  constexpr explicit operator bool() const { return value != 0; }
  constexpr auto operator<=>(const Address&) const = default;
  constexpr Address operator+(uint64_t bytes) const { return Address(value + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value - bytes); }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }

  constexpr bool within(Address start, uint64_t size) const { return value - start.value < size; }
};

// Relative to an image's base: the RVA in a PE file, what objdump shows in an ELF file.
using Rva = Address<struct ImageSpace>;
using ProcessAddress = Address<struct ProcessSpace>;

constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

}  // namespace aotscope
