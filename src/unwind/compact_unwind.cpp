#include "unwind/compact_unwind.h"

#include "base/format.h"
#include "image/unwind_table.h"

namespace aotscope {
namespace {

constexpr uint64_t index_entry_size = 12;

enum Mode : uint32_t { arm64_frameless = 2, arm64_dwarf = 3, arm64_frame = 4, x64_dwarf = 4 };

uint32_t mode_of(uint32_t encoding) { return encoding >> 24 & 0xf; }

// How many of `count` sorted items start at or before `address`.
template <typename StartOf>
uint64_t count_up_to(uint64_t count, Rva address, StartOf start_of) {
  uint64_t low = 0;
  while (low < count) {
    const uint64_t middle = (low + count) / 2;
    if (start_of(middle) <= address) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

FrameRules finished_arm64_frame(uint32_t encoding) {
  constexpr unsigned saved_pairs = 5;
  constexpr Register first_saved = 19;
  const Cpu& cpu = cpu_of(Arch::arm64);
  FrameRules rules = FrameRules::at_entry(cpu);
  rules.cfa = UnwindRule::value(cpu.frame_pointer, 16);
  rules.return_address = UnwindRule::memory(UnwindRule::cfa, -8);
  rules.registers[*cpu.link_register] = rules.return_address;
  rules.registers[cpu.frame_pointer] = UnwindRule::memory(UnwindRule::cfa, -16);
  int64_t slot = -16;
  for (unsigned i = 0; i < 2 * saved_pairs; ++i) {
    if ((encoding >> i / 2 & 1) == 0) continue;
    rules.registers[first_saved + i] = UnwindRule::memory(UnwindRule::cfa, slot -= 8);
  }
  return rules;
}

void append_arm64_frame(uint32_t encoding, Bytes code, uint32_t offset, UnwindTable& out) {
  const FrameRules finished = finished_arm64_frame(encoding);
  enum { prolog, body, epilog } place = prolog;
  for (uint32_t at = 0; code.has(at, 8); at += 4) {
    const uint32_t instruction = code.u32(at);
    const bool sets_fp = (instruction & 0xffc003ff) == 0x910003fd;      // add fp, sp, n
    const bool restores_fp = (instruction & 0xfe407fff) == 0xa8407bfd;  // ldp fp, lr, [sp...]
    const bool leaves = instruction >> 26 == 5 || (instruction & 0xffbffc1f) == 0xd61f0000;
    if (place == prolog ? sets_fp : place == epilog && leaves) {
      out.set(offset + at + 4, finished);
      place = body;
    } else if (at == 0 || (place == body && restores_fp)) {
      out.end_at(offset + at + 4);
      if (place == body) place = epilog;
    }
  }
}

}  // namespace

class CompactUnwindTable::Page {
 public:
  Page(Bytes section, Bytes index, uint64_t number)
      : section_(section),
        index_(index.slice(number * index_entry_size, 2 * index_entry_size)),
        page_(section.from(index_.u32(4))),
        compressed_(page_.u32(0) == 3),
        entries_(page_.slice(page_.u16(4), size() * (compressed_ ? 4 : 8))) {}

  uint64_t size() const { return page_.u16(6); }

  Rva start_of(uint64_t i) const {
    if (i == size()) return Rva(index_.u32(index_entry_size));
    return compressed_ ? Rva(index_.u32(0)) + (entries_.u32(4 * i) & 0xffffff)
                       : Rva(entries_.u32(8 * i));
  }

  CompactUnwindEntry entry(uint64_t i) const {
    const Rva start = start_of(i);
    const Rva end = std::max(start, start_of(i + 1));
    return {start, end - start, encoding_of(i), lsda_of(start)};
  }

 private:
  uint32_t encoding_of(uint64_t i) const {
    if (!compressed_) return entries_.u32(8 * i + 4);
    const uint64_t choice = entries_.u32(4 * i) >> 24;
    const uint32_t shared_count = section_.u32(8);
    return choice < shared_count ? section_.u32(section_.u32(4) + 4 * choice)
                                 : page_.u32(page_.u16(8) + 4 * (choice - shared_count));
  }

  std::optional<Rva> lsda_of(Rva start) const {
    const uint32_t first = index_.u32(8);
    const Bytes pairs = section_.slice(first, index_.u32(index_entry_size + 8) - first);
    const uint64_t after =
        count_up_to(pairs.size() / 8, start, [&](uint64_t i) { return Rva(pairs.u32(8 * i)); });
    if (after == 0 || Rva(pairs.u32(8 * after - 8)) != start) return std::nullopt;
    return Rva(pairs.u32(8 * after - 4));
  }

  Bytes section_;
  Bytes index_;  // this page's entry and the next
  Bytes page_;
  bool compressed_;
  Bytes entries_;
};

// Its last entry has no page, and marks the end of the code.
Bytes CompactUnwindTable::index() const {
  if (section_.empty()) return section_;
  if (section_.u32(0) != 1) section_.fail(0, "unknown version");
  return section_.slice(section_.u32(20), section_.u32(24) * index_entry_size);
}

void CompactUnwindTable::for_each(
    const std::function<void(const CompactUnwindEntry&)>& visit) const {
  const Bytes pages = index();
  uint64_t total = 0;
  for (uint64_t number = 0; number + 1 < pages.size() / index_entry_size; ++number) {
    const Page page(section_, pages, number);
    total += page.size();
    if (total > section_.size() / 4) pages.fail(number * index_entry_size, "the pages overlap");
    for (uint64_t i = 0; i < page.size(); ++i) visit(page.entry(i));
  }
}

std::optional<CompactUnwindEntry> CompactUnwindTable::find(Rva address) const {
  const Bytes pages = index();
  const uint64_t count = pages.size() / index_entry_size;
  const uint64_t next_page =
      count_up_to(count, address, [&](uint64_t i) { return Rva(pages.u32(i * index_entry_size)); });
  if (next_page == 0 || next_page == count) return std::nullopt;
  const Page page(section_, pages, next_page - 1);
  const uint64_t after =
      count_up_to(page.size(), address, [&](uint64_t i) { return page.start_of(i); });
  if (after == 0) return std::nullopt;
  return page.entry(after - 1);
}

std::optional<uint32_t> CompactUnwindTable::fde_position(uint32_t encoding) const {
  if (mode_of(encoding) != (arch_ == Arch::x64 ? x64_dwarf : arm64_dwarf)) return std::nullopt;
  return encoding & 0xffffff;
}

void append_compact_rules(Arch arch, uint32_t encoding, Bytes code, uint32_t offset,
                          UnwindTable& out) {
  if (out.wants_codes) out.codes.push_back({offset, format("compact encoding {:#010x}", encoding)});
  out.set(offset, FrameRules::at_entry(cpu_of(arch)));
  const bool uses_no_stack = (encoding & 0x0fffffff) == arm64_frameless << 24;
  if (arch == Arch::arm64 && mode_of(encoding) == arm64_frame) {
    append_arm64_frame(encoding, code, offset, out);
  } else if (arch != Arch::arm64 || !uses_no_stack) {
    out.end_at(offset + 1);
  }
  out.end_at(offset + static_cast<uint32_t>(code.size()));
}

}  // namespace aotscope
