#include "container/pe_relocations.h"

#include <algorithm>
#include <numeric>

namespace aotscope {
namespace {

enum : uint8_t { absolute_32 = 3, thumb_move_pair = 7, absolute_64 = 10 };
constexpr auto by_address = &PeFile::BaseRelocation::address;
constexpr unsigned smallest_page_bits = 7;

// The 16 bits that a Thumb-2 movw or movt scatters over its two halves.
uint32_t thumb_immediate(uint32_t instruction) {
  return (instruction & 0xf) << 12 | (instruction >> 10 & 1) << 11 | (instruction >> 28 & 7) << 8 |
         (instruction >> 16 & 0xff);
}

}  // namespace

PeRelocations::PeRelocations(const PeFile& pe, std::vector<PeFile::BaseRelocation> relocations)
    : pe_(pe), entries_(std::move(relocations)) {
  if (!std::ranges::is_sorted(entries_, {}, by_address))
    std::ranges::sort(entries_, {}, by_address);
  const uint64_t last = entries_.empty() ? 0 : entries_.back().address.value;
  page_bits_ = std::max<unsigned>(smallest_page_bits, std::bit_width(last / (entries_.size() + 1)));
  page_starts_.resize((last >> page_bits_) + 2);
  for (const PeFile::BaseRelocation& entry : entries_)
    ++page_starts_[(entry.address.value >> page_bits_) + 1];
  std::partial_sum(page_starts_.begin(), page_starts_.end(), page_starts_.begin());
}

std::optional<Rva> PeRelocations::target_of(Rva field) const {
  const uint64_t page = field.value >> page_bits_;
  if (page + 1 >= page_starts_.size()) return std::nullopt;
  const auto end = entries_.begin() + page_starts_[page + 1];
  const auto found =
      std::ranges::lower_bound(entries_.begin() + page_starts_[page], end, field, {}, by_address);
  if (found == end || found->address != field) return std::nullopt;

  const Bytes bytes = pe_.memory().try_from(field);
  const uint8_t type = found->type;
  if (!bytes.has(0, type == absolute_32 ? 4 : 8)) return std::nullopt;
  switch (type) {
    case absolute_32:
      return Rva(bytes.u32(0) - pe_.image_base());
    case absolute_64:
      return Rva(bytes.u64(0) - pe_.image_base());
    case thumb_move_pair:
      return Rva((thumb_immediate(bytes.u32(0)) | thumb_immediate(bytes.u32(4)) << 16) -
                 pe_.image_base());
    default:
      return std::nullopt;
  }
}

std::string_view PeRelocations::type_name(uint8_t type) {
  return type == absolute_32       ? "HIGHLOW"
         : type == absolute_64     ? "DIR64"
         : type == thumb_move_pair ? "THUMB_MOV32"
                                   : "unknown";
}

}  // namespace aotscope
