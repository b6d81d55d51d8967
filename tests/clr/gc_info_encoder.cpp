#include "gc_info_encoder.h"

#include <algorithm>
#include <bit>

#include "clr/gcinfo/bit_encoding.h"

namespace aotscope::test {
namespace {

using clr::BitEncoding;

class BitWriter {
 public:
  size_t size() const { return bits_.size(); }

  void put(uint64_t value, unsigned width) {
    for (unsigned i = 0; i < width; ++i) bits_.push_back((value >> i & 1) != 0);
  }
  void put_bit(bool bit) { bits_.push_back(bit); }

  void put_unsigned(uint64_t value, unsigned width) {
    do {
      put(value, width);
      value >>= width;
      put_bit(value != 0);
    } while (value != 0);
  }

  void put_signed(int64_t value, unsigned width) {
    for (bool more = true; more; value >>= width) {
      const int64_t sign_and_rest = value >> (width - 1);
      more = sign_and_rest != 0 && sign_and_rest != -1;
      put(static_cast<uint64_t>(value), width);
      put_bit(more);
    }
  }

  // The pointers, and then what they point into, from the next whole byte.
  void put_pool(const std::vector<size_t>& pointers, unsigned width, const BitWriter& pool) {
    for (const size_t pointer : pointers) put(pointer, width);
    while (size() % 8 != 0) put_bit(false);
    bits_.insert(bits_.end(), pool.bits_.begin(), pool.bits_.end());
  }

  std::vector<uint8_t> bytes() const {
    std::vector<uint8_t> bytes((size() + 7) / 8);
    for (size_t i = 0; i < size(); ++i) bytes[i / 8] |= (bits_[i] ? 1 : 0) << i % 8;
    return bytes;
  }

 private:
  std::vector<bool> bits_;
};

class Encoder {
 public:
  explicit Encoder(const GcMethod& method)
      : method_(method),
        version_(method.format.version),
        encoding_(clr::bit_encoding(method.format.arch)),
        shift_(version_ >= 4 ? encoding_.code_shift : 0),
        tracked_(std::ranges::count(method.slots, true, &GcSlot::tracked)) {}

  std::vector<uint8_t> encode() {
    put_header();
    put_offsets();
    put_slots();
    if (tracked_ > 0 && !method_.safepoints.empty()) put_safepoint_sets();
    if (tracked_ > 0 && !method_.ranges.empty()) put_chunks();
    return out_.bytes();
  }

 private:
  void put_header() {
    const GcHeader& header = method_.header;
    out_.put_bit(!method_.slim);
    if (!method_.slim) {
      for (const bool flag : {header.varargs, header.security_object.has_value(),
                              header.gs_cookie.has_value(), header.psp_sym.has_value()}) {
        out_.put_bit(flag);
      }
      out_.put(method_.generics_context_kind, 2);
    }
    out_.put_bit(header.frame_register.has_value());
    if (!method_.slim) {
      out_.put_bit(header.reports_only_leaf || header.has_tail_calls);
      out_.put_bit(header.edit_and_continue);
      if (version_ > 1) out_.put_bit(header.reverse_pinvoke_frame.has_value());
    }
    if (version_ == 2 || version_ == 3) {
      out_.put(method_.return_kind, method_.slim ? 2 : encoding_.fat_return_kind_bits);
    }
    out_.put_unsigned(method_.code_length >> encoding_.code_shift, encoding_.code_length);
    if (!method_.slim) put_fat_fields(header);
    out_.put_unsigned(method_.safepoints.size(), encoding_.safepoint_count);
    if (!method_.slim) out_.put_unsigned(method_.ranges.size(), encoding_.range_count);
  }

  void put_fat_fields(const GcHeader& header) {
    const auto put_slot = [&](const std::optional<Location>& slot) {
      if (slot) out_.put_signed(slot->value >> encoding_.stack_shift, encoding_.header_slot);
    };
    if (header.prolog_size) out_.put_unsigned((*header.prolog_size >> shift_) - 1, 5);
    if (header.epilog_size) out_.put_unsigned(*header.epilog_size >> shift_, 3);
    put_slot(header.security_object);
    put_slot(header.gs_cookie);
    put_slot(header.psp_sym);
    put_slot(header.generics_context);
    if (const auto number = header.frame_register) {
      const Arch arch = method_.format.arch;
      out_.put_unsigned(
          arch == Arch::arm ? (*number - 4) ^ 7 : *number ^ (arch == Arch::x64 ? 5 : 29),
          encoding_.frame_register);
    }
    for (const auto size : {header.edit_and_continue_area, header.edit_and_continue_frame}) {
      if (size) out_.put_unsigned(*size, encoding_.edit_and_continue);
    }
    put_slot(header.reverse_pinvoke_frame);
    out_.put_unsigned(header.outgoing_area.value_or(0) >> encoding_.stack_shift, 3);
  }

  void put_offsets() {
    unsigned width = 0;
    while (1U << width < method_.code_length >> shift_) ++width;
    for (const auto& [offset, live] : method_.safepoints) {
      out_.put(version_ >= 4 ? offset >> shift_ : offset - 1, width);
    }
    uint32_t end = 0;
    for (const OffsetRange& range : method_.ranges) {
      out_.put_unsigned((range.start - end) >> shift_, encoding_.range_gap);
      out_.put_unsigned(((range.end - range.start) >> shift_) - 1, 6);
      end = range.end;
    }
  }

  void put_slots() {
    const std::vector<GcSlot>& slots = method_.slots;
    const auto is_register = [](const GcSlot& slot) {
      return slot.location.base == Location::Base::in_register;
    };
    const auto registers = static_cast<size_t>(std::ranges::count_if(slots, is_register));
    out_.put_bit(registers > 0);
    if (registers > 0) out_.put_unsigned(registers, encoding_.register_count);
    out_.put_bit(slots.size() > registers);
    if (slots.size() > registers) {
      out_.put_unsigned(tracked_ - registers, encoding_.stack_slot_count);
      out_.put_unsigned(slots.size() - tracked_, encoding_.untracked_count);
    }
    for (size_t i = 0; i < slots.size(); ++i) {
      const auto [base, value] = slots[i].location;
      const bool first = i == 0 || i == registers || i == tracked_;
      const bool whole = first || slots[i - 1].interior || slots[i - 1].pinned;
      const int32_t delta = whole ? 0 : value - slots[i - 1].location.value;
      if (i < registers) {
        out_.put_unsigned(whole ? value : delta - 1,
                          whole ? encoding_.register_number : encoding_.register_delta);
      } else {
        out_.put(static_cast<unsigned>(base) % 3, 2);  // caller_sp, sp, fp
        whole ? out_.put_signed(value >> encoding_.stack_shift, 6)
              : out_.put_unsigned(delta >> encoding_.stack_shift, 4);
      }
      if (whole) out_.put((slots[i].interior ? 1 : 0) | (slots[i].pinned ? 2 : 0), 2);
    }
  }

  void put_plain_set(const SlotSet& set, BitWriter& out) const {
    for (uint32_t slot = 0; slot < tracked_; ++slot) out.put_bit(set.contains(slot));
  }

  void put_set(const SlotSet& set, BitWriter& out) const {
    out.put_bit(method_.runs != GcMethod::Runs::none);
    if (method_.runs == GcMethod::Runs::none) return put_plain_set(set, out);
    const bool dense = method_.runs == GcMethod::Runs::dense;
    out.put_bit(dense);
    for (uint32_t slot = 0, run = 0; slot < tracked_; ++run) {
      const bool present = run % 2 == 1;
      const uint32_t start = slot;
      while (slot < tracked_ && set.contains(slot) == present) ++slot;
      out.put_unsigned(slot - start - (run > 0 ? 1 : 0), present == dense ? 4 : 2);
    }
  }

  void put_safepoint_sets() {
    out_.put_bit(method_.pooled_sets);
    if (!method_.pooled_sets) {
      for (const auto& [offset, live] : method_.safepoints) put_plain_set(live, out_);
      return;
    }
    BitWriter pool;
    std::map<SlotSet, size_t> known;
    std::vector<size_t> pointers;
    for (const auto& [offset, live] : method_.safepoints) {
      const auto [entry, is_new] = known.emplace(live, pool.size());
      if (is_new) put_set(live, pool);
      pointers.push_back(entry->second);
    }
    const unsigned width = std::bit_width(pool.size());
    out_.put_unsigned(width - 1, 3);
    out_.put_pool(pointers, width, pool);
  }

  void put_chunks() {
    std::vector<const SlotSet*> states;
    for (const auto& [offset, live] : method_.interruptible) states.push_back(&live);
    BitWriter pool;
    std::vector<size_t> pointers;
    SlotSet before;
    for (size_t start = 0; start < states.size(); start += 64) {
      const auto chunk =
          std::span(states).subspan(start, std::min<size_t>(64, states.size() - start));
      const bool changes =
          std::ranges::any_of(chunk, [&](const SlotSet* live) { return *live != before; });
      pointers.push_back(changes ? pool.size() + 1 : 0);
      if (changes) put_chunk(chunk, before, pool);
      before = *chunk.back();
    }
    const unsigned width = std::bit_width(std::ranges::max(pointers));
    out_.put_unsigned(width, 3);
    if (width > 0) out_.put_pool(pointers, width, pool);
  }

  void put_chunk(std::span<const SlotSet* const> chunk, SlotSet named, BitWriter& out) const {
    for (const SlotSet* live : chunk) named.insert(live->begin(), live->end());
    put_set(named, out);
    for (const uint32_t slot : named) out.put_bit(chunk.back()->contains(slot));
    for (const uint32_t slot : named) {
      for (size_t offset = 1; offset < chunk.size(); ++offset) {
        if (chunk[offset]->contains(slot) == chunk[offset - 1]->contains(slot)) continue;
        out.put_bit(true);
        out.put(offset, 6);
      }
      out.put_bit(false);
    }
  }

  const GcMethod& method_;
  unsigned version_;
  const BitEncoding& encoding_;
  unsigned shift_;
  size_t tracked_;
  BitWriter out_;
};

}  // namespace

std::vector<uint8_t> encode(const GcMethod& method) { return Encoder(method).encode(); }

}  // namespace aotscope::test
