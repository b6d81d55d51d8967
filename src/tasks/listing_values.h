#pragma once

#include <array>
#include <span>
#include <vector>

#include "tasks/listing.h"

namespace aotscope {

// What a register is known to hold.
struct Value {
  enum class Kind : uint8_t {
    unknown,
    number,     // from movw, or movw and movt
    page,       // from adrp
    address,    //
    pushed_pc,  // only in x86's sp: `address` is on top of the stack
    thread,     // the runtime's thread object
    contents,   // of the cell at `address`
    field,      // the thread's, at offset `address`
    code,       // of the method that the cell at `address` stands for
    entry,      // of `table`, plus `address`
  };

  Kind kind = Kind::unknown;
  uint32_t line = 0;  // the one that made it, whose target is its name
  uint64_t address = 0;
  uint64_t table = 0;

  bool same_as(const Value& other) const {
    return kind == other.kind && address == other.address && table == other.table;
  }
};

// Follows addresses through registers along straight code, and gives each line its target.
class ValueTracker {
 public:
  // An indirect jump to an entry of a table.
  struct TableJump {
    uint32_t line;
    Value entry;
  };
  // A read of the method's own bytes, through a register.
  struct DataUse {
    uint32_t offset;
    uint8_t size;
  };

  explicit ValueTracker(const Image& image);

  void start(const Method& method, std::span<ListingLine> lines);

  void step(uint32_t line) {
    const Encoding& encoding = *lines_[line].instruction.encoding;
    const uint32_t lost = encoding.writes | (encoding.flow == Flow::call ? scratch_ : 0);
    // A line that is run again may have lost what it knew the first time.
    if ((((known | fixed_) >> encoding.base & 1) | static_cast<unsigned>(encoding.hole) |
         static_cast<unsigned>(lines_[line].target.kind)) == 0) {
      known &= ~lost;
    } else {
      follow(line, lost);
    }
  }

  uint32_t known = 0;  // a bit for each of `values`
  std::array<Value, max_registers> values;

  // Found since start().
  std::vector<TableJump> table_jumps;
  std::vector<DataUse> data_uses;

 private:
  void follow(uint32_t index, uint32_t lost);
  Value value_of(Register number, uint32_t index) const;
  Value result_of(uint32_t index, const Value& base);
  Value set(uint32_t index, const Value& base);
  Value set_high(uint32_t index);
  Value add(uint32_t index, const Value& base);
  Value access(uint32_t index, const Value& base);
  Value access_cell(uint32_t index, const Value& base, Rva cell);
  void transfer(uint32_t index, const Value& destination);
  Value named_address(uint32_t index, uint64_t address);
  std::optional<Rva> relocate(uint32_t index);
  void pass_name(uint32_t from, uint32_t to);
  Rva address_of(uint32_t index) const { return method_.address_at(lines_[index].offset); }

  const Image& image_;
  const Cpu& cpu_;
  Register thread_register_;
  uint32_t scratch_ = 0;
  uint64_t fixed_;  // the pc and the thread register, which are always known
  Method method_;
  std::span<ListingLine> lines_;
};

}  // namespace aotscope
