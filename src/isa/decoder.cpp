#include "isa/decoder.h"

#include <vector>

#include "base/large_pages.h"
#include "isa/meaning.h"

// An instruction is looked up by its bytes, with the field that depends on its position cleared.
// That field's value is then added to what LLVM made of the cleared bytes.

namespace aotscope {
namespace {

constexpr size_t longest_instruction = 15;

// An instruction's bytes. The last byte holds its size, and in Thumb its condition.
struct Key {
  uint64_t low;
  uint64_t high;

  bool operator==(const Key&) const = default;
  std::span<const uint8_t> bytes(size_t size) const {
    return {reinterpret_cast<const uint8_t*>(this), size};
  }
};

constexpr Key tagged(Key key, unsigned size, unsigned condition = Disassembler::no_condition) {
  return {key.low, key.high | uint64_t{condition << 4 | size} << 56};
}

// The bits of the first n bytes.
constexpr std::array<Key, 17> first_bytes = [] {
  std::array<Key, 17> masks = {};
  for (size_t n = 1; n < masks.size(); ++n) {
    masks[n] = masks[n - 1];
    (n <= 8 ? masks[n].low : masks[n].high) |= uint64_t{0xff} << (n - 1) % 8 * 8;
  }
  return masks;
}();

constexpr int64_t sign_extend(uint64_t bits, unsigned count) {
  return static_cast<int64_t>(bits << (64 - count)) >> (64 - count);
}

struct Lookup {
  Key key;
  int64_t field;
  unsigned size;  // 0 if it is not known yet
};

struct Split {
  uint32_t cleared;
  int64_t field = 0;
};

Split split_arm64(uint32_t word) {
  if ((word & 0x1f000000) == 0x10000000) {  // adr, adrp
    const int64_t units = sign_extend((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    return {word & 0x9f00001f, units * (word >> 31 ? 4096 : 1)};
  }
  if ((word & 0x7c000000) == 0x14000000) {  // b, bl
    return {word & 0xfc000000, sign_extend(word, 26) * 4};
  }
  if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000 ||
      (word & 0x3b000000) == 0x18000000) {  // b.cond, cbz, a literal load
    return {word & 0xff00001f, sign_extend(word >> 5, 19) * 4};
  }
  if ((word & 0x7e000000) == 0x36000000) {  // tbz
    return {word & 0xfff8001f, sign_extend(word >> 5, 14) * 4};
  }
  return {word};
}

// The first halfword is the lower one.
Split split_wide_thumb(uint32_t word) {
  const uint32_t first = word & 0xffff;
  const uint32_t second = word >> 16;
  if ((word & 0x8000fb70) == 0x0000f240) {  // movw, movt
    return {word & 0x8f00fbf0, (first & 15) << 12 | (first >> 10 & 1) << 11 |
                                   (second >> 12 & 7) << 8 | (second & 255)};
  }
  if ((word & 0x8000f800) != 0x8000f000) return {word};
  const uint32_t sign = first >> 10 & 1;
  const uint32_t j1 = second >> 13 & 1;
  const uint32_t j2 = second >> 11 & 1;
  const uint32_t low = (second & 0x7ff) << 1;
  if ((second & 0x1000) != 0) {  // b.w, bl: a distance of zero has both J bits set
    const uint32_t high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
    return {(word & 0xd000f800) | 0x28000000,
            sign_extend(high << 22 | (first & 0x3ff) << 12 | low, 25)};
  }
  if ((second & 0x4000) == 0 && (first & 0x380) != 0x380) {  // b<condition>.w
    return {word & 0xd000fbc0,
            sign_extend(sign << 20 | j2 << 19 | j1 << 18 | (first & 0x3f) << 12 | low, 21)};
  }
  return {word};
}

// An x86 instruction's size, and the field to clear, follow from its bytes before the first number.
// This is a trie of those heads, so it knows nothing of x86 but what LLVM has told it.
class ShapeTrie {
 public:
  struct Shape {
    unsigned size = 0;  // 0 if the head is new
    unsigned field_offset = 0;
    unsigned field_size = 0;
  };

  explicit ShapeTrie(std::pmr::memory_resource& memory) : nodes_(&memory) {}

  // The first 256 nodes are those of the first byte. Only x86 needs them.
  void start() { nodes_.resize(256); }

  Shape find(const uint8_t* bytes) const {
    const Node* nodes = nodes_.data();
    unsigned link = nodes[bytes[0]][bytes[1]];
    // Heads of up to three bytes are the most, and take no branch that could be mispredicted.
    const unsigned inner_mask = is_inner(link) ? ~0U : 0;
    link ^= (link ^ nodes[link & inner_mask][bytes[2]]) & inner_mask;
    for (bytes += 3; is_inner(link); ++bytes) link = nodes[link][*bytes];
    return {link & 15, link >> 4 & 15, link >> 8 & 15};
  }

  void add(std::span<const uint8_t> head, Shape shape) {
    const auto packed =
        static_cast<uint16_t>(leaf | shape.field_size << 8 | shape.field_offset << 4 | shape.size);
    size_t node = head[0];
    if (head.size() == 1) return nodes_[node].fill(packed);
    for (const uint8_t byte : head.subspan(1, head.size() - 2)) {
      if (nodes_[node][byte] == 0 && nodes_.size() < leaf) {
        // An arena does not reuse what a vector leaves behind, so grow in few steps.
        if (nodes_.size() == nodes_.capacity()) nodes_.reserve(nodes_.size() * 12);
        nodes_[node][byte] = static_cast<uint16_t>(nodes_.size());
        nodes_.emplace_back();
      }
      node = nodes_[node][byte];
      if (!is_inner(node)) return;
    }
    if (nodes_[node][head.back()] == 0) nodes_[node][head.back()] = packed;
  }

 private:
  // A link is 0, a node's index, or `leaf` and a shape.
  using Node = std::array<uint16_t, 256>;
  static constexpr unsigned leaf = 0x8000;

  static bool is_inner(size_t link) { return link - 1 < leaf - 1; }

  std::pmr::vector<Node> nodes_;
};

}  // namespace

class Decoder::Cache {
 public:
  explicit Cache(InstructionSet set) : set_(set), disassembler_(set) {
    if (is_x86(set)) shapes_.start();
  }

  size_t size() const { return entries_.size(); }

  // Finds the keys of a run first, and fetches their entries meanwhile: a large image's entries do
  // not fit the CPU's cache, and waiting for each in turn would take most of the time.
  template <auto FindKey>
  size_t decode(const Bytes& code, size_t offset, size_t end, Rva address,
                std::span<Instruction> out) {
    std::array<Lookup, Decoder::longest_run> lookups;
    std::array<uint64_t, Decoder::longest_run> hashes;
    std::array<const Entry*, Decoder::longest_run> likely;
    const size_t most = std::min(out.size(), lookups.size());
    size_t count = 0;
    Window padded;
    for (size_t at = offset; count < most && at < end; ++count) {
      Lookup lookup = (this->*FindKey)(window_at(code, at, padded), address + (at - offset));
      if (lookup.size - 1 >= end - at) [[unlikely]] {
        lookup = learn_shape(code.slice(at, end - at));
      }
      lookups[count] = lookup;
      hashes[count] = hash_of(lookup.key);
      __builtin_prefetch(&slots_[hashes[count] >> shift_]);
      at += lookup.size;
    }
    for (size_t i = 0; i < count; ++i) {
      likely[i] = slots_[hashes[i] >> shift_];
      const auto entry = reinterpret_cast<uintptr_t>(likely[i]);
      __builtin_prefetch(reinterpret_cast<const void*>(entry));
      __builtin_prefetch(reinterpret_cast<const void*>(entry + sizeof(Entry)));  // its text
    }
    for (size_t i = 0; i < count; ++i) {
      const Lookup& lookup = lookups[i];
      const Entry* entry = likely[i];
      if (entry == nullptr || entry->key != lookup.key) [[unlikely]] {
        entry = slot_of(lookup.key);
        if (entry == nullptr) entry = learn(lookup);
      }
      const uint64_t anchor = address.value & static_cast<uint64_t>(entry->address_mask);
      out[i] = {&entry->encoding, static_cast<int64_t>(anchor + entry->number + lookup.field)};
      address = address + lookup.size;
    }
    return count;
  }

  Lookup find_x86(const uint8_t* bytes, Rva) {
    const ShapeTrie::Shape shape = shapes_.find(bytes);
    return {key_of(bytes, shape), field_of(bytes, shape), shape.size};
  }

  Lookup find_arm64(const uint8_t* bytes, Rva) {
    const Split split = split_arm64(word_at(bytes));
    return {tagged({split.cleared}, 4), split.field, 4};
  }

  Lookup find_a32(const uint8_t* bytes, Rva) { return {tagged({word_at(bytes)}, 4), 0, 4}; }

  Lookup find_thumb(const uint8_t* bytes, Rva address) {
    const uint32_t word = word_at(bytes);
    if (address != next_address_) it_state_ = 0;
    const unsigned condition = (it_state_ & 15) != 0 ? it_state_ >> 4 : Disassembler::no_condition;
    it_state_ = (it_state_ & 7) == 0 ? 0 : (it_state_ & 0xe0) | (it_state_ << 1 & 0x1f);
    if ((word & 0xff00) == 0xbf00 && (word & 15) != 0) it_state_ = word & 0xff;
    const unsigned size = (word & 0xffff) >= 0xe800 ? 4 : 2;
    next_address_ = address + size;
    const Split split = size == 4 ? split_wide_thumb(word) : Split{word & 0xffff};
    return {tagged({split.cleared}, size, condition), split.field, size};
  }

 private:
  // One cache line, and its text starts the next.
  struct alignas(64) Entry {
    Key key;
    int64_t number;
    int64_t address_mask;
    Encoding encoding;
  };

  // Room for a whole key, and for four bytes from any field in it.
  using Window = std::array<uint8_t, sizeof(Key) + 4>;

  static const uint8_t* window_at(const Bytes& code, size_t offset, Window& padded) {
    if (code.has(offset, padded.size())) [[likely]] {
      return code.data() + offset;
    }
    padded = {};
    std::ranges::copy(code.from(offset).span(), padded.begin());
    return padded.data();
  }

  static uint32_t word_at(const uint8_t* bytes) {
    uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  static Key key_of(const uint8_t* bytes, ShapeTrie::Shape shape) {
    Key key;
    std::memcpy(&key, bytes, sizeof key);
    const Key& whole = first_bytes[shape.size];
    const Key& before = first_bytes[shape.field_offset];
    const Key& through = first_bytes[shape.field_offset + shape.field_size];
    return tagged({key.low & (whole.low ^ before.low ^ through.low),
                   key.high & (whole.high ^ before.high ^ through.high)},
                  shape.size);
  }

  // Signed, and 0 if the shape has no field.
  static int64_t field_of(const uint8_t* bytes, ShapeTrie::Shape shape) {
    const uint32_t bits = word_at(bytes + shape.field_offset);
    const unsigned unused = 32 - 8 * shape.field_size;
    return int64_t{static_cast<int32_t>(uint64_t{bits} << unused)} >> unused;
  }

  // Such a key has no tag, unlike any instruction's.
  static Lookup undecoded(size_t size) { return {{size, 0}, 0, static_cast<unsigned>(size)}; }

  // For an x86 instruction with a new head, or any that `code` cuts short.
  [[gnu::noinline]] Lookup learn_shape(const Bytes& code) {
    if (!is_x86(set_)) return undecoded(code.size());
    const auto disassembly = disassembler_.disassemble(code.clipped(0, longest_instruction).span(),
                                                       Disassembler::no_condition);
    if (!disassembly) return undecoded(1);
    const Assembly assembly = parse_assembly(disassembly->text, set_);
    const Meaning meaning = meaning_of(*disassembly, assembly, set_);
    const ShapeTrie::Shape shape = {disassembly->size, meaning.encoding.hole_offset,
                                    meaning.hole_size};
    const NumberField first = disassembly->fields[0];
    shapes_.add(code.span().first(first.size != 0 ? first.offset : shape.size), shape);
    Window padded;
    const uint8_t* bytes = window_at(code, 0, padded);
    const Key key = key_of(bytes, shape);
    if (slot_of(key) == nullptr) add(key, assembly, meaning);
    return {key, field_of(bytes, shape), shape.size};
  }

  [[gnu::noinline]] const Entry* learn(const Lookup& lookup) {
    const auto tag = static_cast<uint8_t>(lookup.key.high >> 56);
    const auto disassembly =
        tag == 0 ? std::nullopt
                 : disassembler_.disassemble(lookup.key.bytes(lookup.size), tag >> 4);
    if (!disassembly || disassembly->size != lookup.size) {
      return add(lookup.key, {.mnemonic = "(bad)"},
                 {.encoding = {.writes = UINT32_MAX,
                               .size = static_cast<uint8_t>(lookup.size),
                               .flow = Flow::undecoded}});
    }
    const Assembly assembly = parse_assembly(disassembly->text, set_);
    return add(lookup.key, assembly, meaning_of(*disassembly, assembly, set_));
  }

  static uint64_t hash_of(Key key) {
    constexpr uint64_t golden = 0x9e3779b97f4a7c15;
    return (key.low ^ std::rotr(key.high, 23)) * golden;
  }

  const Entry*& slot_of(Key key) {
    size_t at = hash_of(key) >> shift_;
    while (slots_[at] != nullptr && slots_[at]->key != key) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  const Entry* add(Key key, const Assembly& assembly, const Meaning& meaning) {
    Entry entry = {key, meaning.number, meaning.address_mask, meaning.encoding};
    write_text(assembly, meaning, entry.encoding);
    // The text follows its entry. Its slack is what comes next, so only a block's end needs any.
    const size_t bytes = align_up(sizeof entry + text_.size(), alignof(Entry));
    if (bytes + Encoding::text_slack > free_.size()) {
      constexpr size_t block = 32 << 10;
      free_ = {static_cast<char*>(arena_.allocate(block, alignof(Entry))), block};
    }
    entry.encoding.text = free_.data() + sizeof entry;
    std::ranges::copy(text_.view(), free_.data() + sizeof entry);
    entries_.push_back(new (free_.data()) Entry(entry));
    free_ = free_.subspan(bytes);
    if (entries_.size() * 2 > slots_.size()) {
      slots_.assign(slots_.size() * 4, nullptr);
      shift_ -= 2;
      for (const Entry* known : entries_) slot_of(known->key) = known;
    }
    return slot_of(key) = entries_.back();
  }

  void write_text(const Assembly& assembly, const Meaning& meaning, Encoding& encoding) {
    const auto end = [&] {
      return static_cast<uint8_t>(std::min<size_t>(text_.size(), UINT8_MAX));
    };
    const char* from = nullptr;
    const auto copy_to = [&](const char* to) {
      text_ << std::string_view(std::exchange(from, to), to);
    };
    const auto leave_out = [&](std::string_view part) {
      if (part.empty()) return;
      copy_to(part.data());
      from += part.size();
    };
    text_.clear();
    for (const char c : assembly.mnemonic) {
      if (c != '\t' || !text_.view().ends_with(' ')) text_ << (c == '\t' ? ' ' : c);
    }
    encoding.mnemonic_end = end();
    if (!assembly.operand_text.empty()) (text_ << ' ').pad_to(Encoding::operand_column);
    encoding.operands_at = end();
    from = assembly.operand_text.data();
    leave_out(meaning.omitted);
    leave_out(meaning.hole);
    const uint8_t hole_at = end();
    copy_to(assembly.operand_text.data() + assembly.operand_text.size());
    encoding.text_end = end();
    encoding.hole_at = meaning.hole.empty() ? encoding.text_end : hole_at;
  }

  static constexpr unsigned first_slot_bits = 9;

  InstructionSet set_;
  Disassembler disassembler_;
  LargePageArena arena_;
  ShapeTrie shapes_{arena_};
  std::pmr::vector<const Entry*> slots_{size_t{1} << first_slot_bits, &arena_};
  unsigned shift_ = 64 - first_slot_bits;
  std::vector<const Entry*> entries_;  // oldest first, so that common ones get their own slots
  std::span<char> free_;
  Text text_;
  // As in the CPU: a condition, and a mask that shifts into its lowest bit.
  unsigned it_state_ = 0;
  Rva next_address_;
};

Decoder::Decoder(InstructionSet set) : set_(set), cache_(std::make_unique<Cache>(set)) {}

Decoder::~Decoder() = default;

size_t Decoder::decode_run(const Bytes& code, size_t offset, size_t end, Rva address,
                           std::span<Instruction> out) {
  code.require(offset, std::max(end, offset + 1) - offset);
  switch (set_) {
    case InstructionSet::arm64:
      return cache_->decode<&Cache::find_arm64>(code, offset, end, address, out);
    case InstructionSet::thumb:
      return cache_->decode<&Cache::find_thumb>(code, offset, end, address, out);
    case InstructionSet::a32:
      return cache_->decode<&Cache::find_a32>(code, offset, end, address, out);
    default:
      return cache_->decode<&Cache::find_x86>(code, offset, end, address, out);
  }
}

Instruction Decoder::decode(const Bytes& code, size_t offset, Rva address) {
  Instruction instruction;
  decode_run(code, offset, code.size(), address, {&instruction, 1});
  return instruction;
}

void Decoder::trim() {
  constexpr size_t most_encodings = 1 << 18;
  if (cache_->size() > most_encodings) cache_ = std::make_unique<Cache>(set_);
}

void spell_hole(Instruction instruction, InstructionSet set, Text& out) {
  const Hole hole = instruction->hole;
  if (hole == Hole::none) return;
  if (hole == Hole::immediate) out << '#';
  if (hole == Hole::address && set == InstructionSet::x64) out << "rel ";
  const bool narrow = set == InstructionSet::x86 || is_arm32(set);
  out << Hex{static_cast<uint64_t>(instruction.value) & (narrow ? UINT32_MAX : UINT64_MAX)};
}

void spell_instruction(Instruction instruction, InstructionSet set, Text& out) {
  out << instruction->mnemonic();
  if (instruction->operands_at > instruction->mnemonic_end) out << ' ';
  out << instruction->before_hole();
  spell_hole(instruction, set, out);
  out << instruction->after_hole();
}

}  // namespace aotscope
