// The last table of x86 GC info follows registers, and the arguments that are pushed for a call
// while the next is worked out. It is a byte code, ended by 0xff, in one of three languages:
//
//   fully interruptible   each change of a register, each push and each pop
//   ebp frame             each call at which a register or a pushed word holds a reference
//   esp frame             the same, and each push and pop, since locals are found from esp
//
// Most codes carry the distance from the previous one. Callee-saved registers are the bits edi,
// esi, ebx and ebp from the lowest; a mask of pushed words starts at the top of the stack.

#include "clr/gcinfo/x86_pointer_table.h"

#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "clr/gcinfo/x86_tables.h"

namespace aotscope::clr {
namespace {

constexpr uint8_t end_of_table = 0xff;
constexpr uint32_t word_size = 4;
constexpr Register esp = 4;

// A mask of what holds references, and which of those point into an object.
struct References {
  uint32_t live = 0;
  uint32_t interior = 0;
};

// The state that all three languages keep.
class TableReader {
 protected:
  TableReader(Cursor cursor, const X86Header& header, X86Liveness& liveness, GcMap& map)
      : cursor_(cursor), header_(header), liveness_(liveness), map_(map) {}

  uint32_t number() { return read_x86_unsigned(cursor_); }
  [[noreturn]] void fail_on_code() const { cursor_.fail("the pointer table has an unknown code"); }

  void advance(uint32_t delta) {
    if (delta > header_.code_length - offset_) cursor_.fail("an offset is outside the method");
    offset_ += delta;
  }

  void set_depth(int64_t words) {
    if (words < 0 || words > INT32_MAX / word_size) cursor_.fail("pushes and pops do not match");
    if (words == depth_) return;
    depth_ = words;
    std::vector<PushedBytes>& pushed = map_.pushed_bytes;
    if (!pushed.empty() && pushed.back().offset == offset_) pushed.pop_back();
    pushed.push_back({offset_, static_cast<uint32_t>(words) * word_size});
  }

  // A lifetime lasts to the method's end unless it is ended.
  size_t begin_lifetime(const GcSlot& slot, uint32_t start) {
    liveness_.lifetimes.push_back({slot, {start, header_.code_length}});
    return liveness_.lifetimes.size() - 1;
  }
  void end_lifetime(std::optional<size_t> lifetime, uint32_t end) {
    if (lifetime) liveness_.lifetimes[*lifetime].range.end = end;
  }

  Cursor cursor_;
  const X86Header& header_;
  X86Liveness& liveness_;
  GcMap& map_;
  uint32_t offset_ = 0;
  int64_t depth_ = 0;  // words pushed
};

class ChangeReader : TableReader {
 public:
  // Without funclets, a method with an ebp frame records only the pushes of references.
  ChangeReader(Cursor cursor, const X86Header& header, bool funclets, X86Liveness& liveness,
               GcMap& map)
      : TableReader(cursor, header, liveness, map),
        sees_every_push_(funclets || !header.has(X86Header::ebp_frame)) {}

  void read() {
    for (uint8_t code = cursor_.u8(); code != end_of_table; code = cursor_.u8()) {
      const uint32_t delta = code & 7;
      const uint32_t operand = code >> 3 & 7;
      const bool high = (code & 0x40) != 0;
      if (code < 0x80) {
        advance(delta);
        change_register(static_cast<Register>(operand), high);
      } else if (operand < 6) {
        advance(delta);
        high ? pop(operand) : push_reference(operand);
      } else if (operand == 7) {
        read_long_code(code);
      } else if (high) {
        advance((delta + 1) * 8);
      } else {
        advance(delta);
        push_others(1);
      }
    }
  }

 private:
  struct Argument {
    uint32_t position;  // 0 for the first word pushed
    size_t lifetime;
  };

  void read_long_code(uint8_t code) {
    switch (code) {
      case 0xb8:
        return advance(number());
      case 0xbc:
        next_.holds_this = true;
        return;
      case 0xbf:
        next_.interior = true;
        return;
      case 0xf8:
        return push_reference(number());
      case 0xf9:
        return push_others(number());
      case 0xfc:
        return pop(number());
      case 0xfd:
        return end_arguments(number());  // the caller pops them later
      default:
        fail_on_code();
    }
  }

  void change_register(Register which, bool live) {
    if (which == esp) fail_on_code();
    GcSlot slot = std::exchange(next_, {});
    slot.location.value = which;
    end_lifetime(std::exchange(registers_[which], std::nullopt), offset_);
    if (live) registers_[which] = begin_lifetime(slot, offset_);
  }

  void push_reference(uint32_t position) {
    GcSlot slot{.interior = std::exchange(next_, {}).interior, .pushed = true};
    uint32_t below = (position + 1) * word_size;
    slot.location.base = Location::Base::sp;
    if (sees_every_push_) {
      set_depth(int64_t{position} + 1);
    } else if (!header_.has(X86Header::handlers) && !header_.has(X86Header::localloc)) {
      // The bytes pushed are unknown, but the frame has a fixed size.
      slot.location.base = Location::Base::fp;
      below += header_.size_below_ebp();
    }
    slot.location.value = static_cast<int32_t>(-below);
    arguments_.push_back({position, begin_lifetime(slot, offset_)});
  }

  void push_others(uint32_t count) {
    if (sees_every_push_) set_depth(depth_ + count);
  }

  void pop(uint32_t count) {
    if (!sees_every_push_) return end_arguments(count);
    set_depth(depth_ - count);
    while (!arguments_.empty() && arguments_.back().position >= depth_) end_arguments(1);
  }

  void end_arguments(uint32_t count) {
    if (count > arguments_.size()) cursor_.fail("pushes and pops do not match");
    for (; count > 0; --count, arguments_.pop_back())
      end_lifetime(arguments_.back().lifetime, offset_);
  }

  static std::vector<Argument>& no_arguments() {
    thread_local std::vector<Argument> memory;
    memory.clear();
    return memory;
  }

  bool sees_every_push_;
  GcSlot next_;  // what prefixes say of the next register or push
  std::array<std::optional<size_t>, 8> registers_;
  std::vector<Argument>& arguments_ = no_arguments();
};

class CallReader : TableReader {
 public:
  CallReader(Cursor cursor, const X86Header& header, X86Liveness& liveness, GcMap& map)
      : TableReader(cursor, header, liveness, map) {}

  void read() {
    const bool ebp_frame = header_.has(X86Header::ebp_frame);
    for (uint8_t code = cursor_.u8(); code != end_of_table; code = cursor_.u8()) {
      if (ebp_frame) {
        read_ebp_code(code);
      } else if (code < 0x80) {
        read_push_or_pop(code);
      } else {
        read_esp_call(code);
      }
    }
  }

 private:
  void read_ebp_code(uint32_t code) {
    if (code == 0xfa || code == 0xfb || code == 0xfe) {
      const uint32_t registers = cursor_.u8();
      add_call(cursor_.u32(), 0, {registers & 7, registers >> 4});
      if (code == 0xfb) return read_argument_list();
      add_arguments({cursor_.u32(), code == 0xfa ? cursor_.u32() : 0});
    } else if (code == 0xfd) {
      const uint32_t low = cursor_.u8();
      const uint32_t middle = cursor_.u8();
      const uint32_t high = cursor_.u8();
      add_call((high & 0x1f) << 4 | (middle & 0xf), 0, {high >> 5});
      add_arguments({(middle & 0xf0) << 4 | low});
    } else if (code >= 0x80) {
      const uint32_t delta = code == 0xf9 ? cursor_.u8() : code & 0x7f;
      const uint32_t live = cursor_.u8();
      const uint32_t interior = code == 0xf9 ? cursor_.u8() : 0;
      add_call(delta, 0, {live >> 5, interior >> 5});
      add_arguments({live & 0x1f, interior & 0x1f});
    } else if ((code & 0xf) != 0) {
      add_call(code & 0xf, 0, {code >> 4});
    } else if (std::has_single_bit(code)) {
      move_this(code >> 4);
    } else {
      fail_on_code();
    }
  }

  void read_push_or_pop(uint32_t code) {
    if (code < 0x20) {
      advance(code);
      set_depth(depth_ + 1);
    } else if (code == 0x20) {
      set_depth(depth_ + number());
    } else if (code < 0x40) {
      fail_on_code();
    } else if (code == 0x40) {
      advance(number());
    } else {
      advance(code & 0xf);
      set_depth(depth_ - (code >> 4 & 3));
    }
  }

  void read_esp_call(uint32_t code) {
    const uint32_t interior = std::exchange(next_interior_, 0);
    if (code < 0xd0) {
      const X86CommonCall& call = x86_common_calls[code - 0x80];
      add_call(call.delta, call.popped_words, {call.registers, interior & 0xf});
    } else if (code < 0xe0) {
      const uint32_t rest = cursor_.u8();
      add_call(6 + 2 * (rest >> 6), rest >> 3 & 7, {code & 0xf, interior & 0xf});
      add_arguments({rest & 7, interior >> 4});
    } else if (code < 0xf0) {
      add_call(0, number(), {code & 0xf, interior & 0xf});
      add_arguments({number(), interior >> 4});
    } else if (code == 0xf0) {
      next_interior_ = number();
    } else if (code >= 0xf4 && code < 0xf8) {
      move_this(1U << (code & 3));
    } else if (code == 0xf8) {
      const uint32_t registers = cursor_.u8();
      const uint32_t delta = cursor_.u32();
      add_call(delta, cursor_.u32(), {registers & 0xf, registers >> 4});
      read_argument_list();
    } else {
      fail_on_code();
    }
  }

  // `this` is in that register from just after the previous call.
  void move_this(uint32_t register_bit) {
    this_register_ = std::countr_zero(X86Header::register_mask(register_bit));
    end_lifetime(this_lifetime_, offset_ + 1);
    this_lifetime_ =
        begin_lifetime({.location = {.value = this_register_}, .holds_this = true}, offset_ + 1);
  }

  void add_call(uint32_t delta, uint32_t popped_words, References registers) {
    advance(delta);
    set_depth(depth_ - popped_words);
    map_.safepoints.push_back({offset_});
    const uint32_t interior = X86Header::register_mask(registers.interior);
    for (uint32_t bits = X86Header::register_mask(registers.live); bits != 0; bits &= bits - 1) {
      const int which = std::countr_zero(bits);
      add_slot({.location = {.value = which},
                .interior = (interior >> which & 1) != 0,
                .holds_this = which == this_register_});
    }
  }

  void add_arguments(References words) {
    for (uint32_t bits = words.live; bits != 0; bits &= bits - 1) {
      const unsigned word = std::countr_zero(bits);
      add_argument(word * word_size, (words.interior >> word & 1) != 0);
    }
  }

  // For more words than a mask holds.
  void read_argument_list() {
    const uint32_t count = cursor_.u32();
    Cursor list(cursor_.take(cursor_.u32()));
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t entry = read_x86_unsigned(list);
      add_argument(entry & ~3U, (entry & 1) != 0);
    }
  }

  void add_argument(uint32_t above_esp, bool interior) {
    const auto offset = static_cast<int32_t>(above_esp - depth_ * word_size);
    add_slot({.location = {Location::Base::sp, offset}, .interior = interior, .pushed = true});
  }

  void add_slot(const GcSlot& slot) {
    liveness_.call_slots.push_back({slot, static_cast<uint32_t>(map_.safepoints.size() - 1)});
  }

  uint32_t next_interior_ = 0;
  int this_register_ = esp;  // none
  std::optional<size_t> this_lifetime_;
};

}  // namespace

void read_x86_pointer_table(Cursor cursor, const X86Header& header, bool funclets,
                            X86Liveness& liveness, GcMap& map) {
  if (header.has(X86Header::interruptible)) {
    ChangeReader(cursor, header, funclets, liveness, map).read();
  } else {
    CallReader(cursor, header, liveness, map).read();
  }
}

}  // namespace aotscope::clr
