#include "nativeaot/stubs.h"

#include <string_view>

namespace aotscope::nativeaot {
namespace {

bool skip_prefix(Bytes code, uint64_t& at, std::string_view prefix) {
  const bool found = code.clipped(at, prefix.size()).chars() == prefix;
  if (found) at += prefix.size();
  return found;
}

// The target of an x64 instruction that ends in a 32-bit displacement at `at`.
std::optional<Rva> displacement_target(Bytes code, Rva address, uint64_t at) {
  if (!code.has(at, 4)) return std::nullopt;
  return address + at + 4 + code.i32(at);
}

int64_t signed_bits(uint32_t instruction, unsigned first, unsigned count) {
  return static_cast<int32_t>(instruction << (32 - first - count)) >> (32 - count);
}

}  // namespace

std::optional<Rva> import_stub_cell(Arch arch, Bytes code, Rva address) {
  uint64_t at = 0;
  if (arch == Arch::x64) {
    skip_prefix(code, at, "\xf3\x0f\x1e\xfa");                    // endbr64
    skip_prefix(code, at, "\xf2");                                // bnd
    if (!skip_prefix(code, at, "\xff\x25")) return std::nullopt;  // jmp [rip+d]
    return displacement_target(code, address, at);
  }
  skip_prefix(code, at, "\x5f\x24\x03\xd5");  // bti c
  if (!code.has(at, 8)) return std::nullopt;
  const uint32_t page = code.u32(at);      // adrp x16, page
  const uint32_t load = code.u32(at + 4);  // ldr x16 or x17, [x16, offset]
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003fe) != 0xf9400210) return std::nullopt;
  const int64_t pages = signed_bits(page, 5, 19) * 4 + (page >> 29 & 3);
  return Rva((address.value + at) & ~uint64_t{0xfff}) + pages * 4096 +
         uint64_t{load >> 10 & 0xfff} * 8;
}

std::optional<Rva> unboxing_stub_target(Arch arch, Bytes code, Rva address) {
  uint64_t at = 0;
  if (arch == Arch::x64) {
    // add rdi, 8 (on Windows rcx); jmp
    const bool matches = skip_prefix(code, at, "\x48\x83\xc7\x08\xe9") ||
                         skip_prefix(code, at, "\x48\x83\xc1\x08\xe9");
    return matches ? displacement_target(code, address, at) : std::nullopt;
  }
  // add x0, x0, 8; b
  if (!code.has(0, 8) || code.u32(0) != 0x91002000 || code.u32(4) >> 26 != 5) return std::nullopt;
  return address + 4 + signed_bits(code.u32(4), 0, 26) * 4;
}

}  // namespace aotscope::nativeaot
