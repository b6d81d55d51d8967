#include "art/stubs.h"

#include <algorithm>
#include <charconv>

#include "art/method_header.h"
#include "debuginfo/debug_section.h"

namespace aotscope::art {
namespace {

bool is_a32(const OatFile& oat, Rva with_thumb_bit) {
  return oat.cpu().arch == Arch::arm && with_thumb_bit.value % 2 == 0;
}

// How many bytes there are from `address` to the next method's header. 0 inside a method.
uint64_t room_at(const OatFile& oat, std::span<const Method> methods, Rva address) {
  if (!address.within(oat.code_start(), oat.code().size())) return 0;
  const auto next = std::ranges::upper_bound(methods, address, {}, &Method::address);
  if (next != methods.begin() && next[-1].offset_of(address)) return 0;
  const Rva end = next == methods.end() ? oat.code_start() + oat.code().size()
                                        : next->address - method_header_size(oat.version());
  return end > address ? end - address : 0;
}

}  // namespace

SymbolTable::SymbolTable(const OatFile& oat)
    : address_mask_(oat.cpu().arch == Arch::arm ? ~uint64_t{1} : UINT64_MAX) {
  ElfSymbols table = oat.elf().static_symbols();
  if (table.size() == 0) {
    inflated_ = mini_debug_info(oat.elf());
    if (!inflated_.empty()) table = ElfFile(Bytes(inflated_, ".gnu_debugdata")).static_symbols();
  }
  for (size_t index = 0; index < table.size(); ++index) {
    const ElfSymbol symbol = table[index];
    if (symbol.kind != ElfSymbol::Kind::function || symbol.size == 0) continue;
    symbols_.push_back({symbol.address, static_cast<uint32_t>(symbol.size), table.name_of(symbol)});
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::address);
}

std::string_view SymbolTable::method_name(Rva address) const {
  const auto symbol = std::ranges::lower_bound(symbols_, address, {}, &Symbol::address);
  if (symbol == symbols_.end() || (symbol->address.value & address_mask_) != address.value)
    return {};
  const std::string_view name = symbol->name;
  if (name == "[DEDUPED]") return {};  // the methods that share the body have no word in common
  const size_t space = name.find(' ');
  const bool has_return_type = name.ends_with(')') && space < name.find('(');
  return has_return_type ? name.substr(space + 1) : name;
}

std::vector<Stub> find_trampolines(const OatFile& oat, std::span<const Method> methods) {
  constexpr uint64_t longest = 16;
  std::vector<Stub> stubs;
  for (const auto& [name, offset] : oat.trampolines()) {
    const Rva address = oat.code_address(offset);
    uint64_t size = std::min(room_at(oat, methods, address), longest);
    for (const Trampoline& other : oat.trampolines()) {
      if (other.offset > offset) size = std::min(size, oat.code_address(other.offset) - address);
    }
    // The last has the shape of the one before it.
    if (stubs.size() > 1 && offset == oat.trampolines().back().offset) {
      size = std::min<uint64_t>(size, stubs.back().size);
    }
    // No size is recorded, and no trampoline ends with a byte that could be padding.
    for (; size > 0; --size) {
      const uint8_t last = oat.code().u8(address - oat.code_start() + size - 1);
      if (last != 0 && last != UINT8_MAX) break;
    }
    if (size == 0) continue;
    stubs.push_back({address, static_cast<uint32_t>(size), is_a32(oat, oat.address() + offset),
                     std::string(name)});
  }
  return stubs;
}

void add_thunks(const OatFile& oat, std::span<const Method> methods, const SymbolTable& symbols,
                const ThreadFields& thread, std::vector<Stub>& out) {
  constexpr std::string_view entrypoint_prefix = "EntrypointCallThunk_";
  Rva free;
  for (const SymbolTable::Symbol& symbol : symbols.symbols()) {
    if (symbol.name.find("Thunk") == std::string_view::npos) continue;
    const Rva address = oat.code_address(static_cast<uint32_t>(symbol.address - oat.address()));
    if (address < free || room_at(oat, methods, address) < symbol.size) continue;
    free = address + symbol.size;
    Stub thunk{address, symbol.size, is_a32(oat, symbol.address), std::string(symbol.name)};
    if (symbol.name.starts_with(entrypoint_prefix)) {
      uint32_t offset = UINT32_MAX;
      std::from_chars(symbol.name.begin() + entrypoint_prefix.size(), symbol.name.end(), offset);
      thunk.entrypoint = thread.at(offset).name;
      if (!thunk.entrypoint.empty()) thunk.name.append(" to ").append(thunk.entrypoint);
    }
    out.push_back(std::move(thunk));
  }
}

}  // namespace aotscope::art
