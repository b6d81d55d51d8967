#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/diagnostics.h"
#include "image/gc_map.h"
#include "image/image.h"
#include "image/source_map.h"
#include "isa/instruction.h"

namespace aotscope {

// An instruction, or an item of data among instructions, with what the image says about it.
struct ListingLine {
  static constexpr uint32_t none = UINT32_MAX;
  enum class Phase : uint8_t { body, prolog, epilog };

  Instruction instruction;
  Target target;               // what it calls, jumps to, loads, stores or takes the address of
  uint32_t offset = 0;         // a code offset: see Method
  uint32_t label = 0;          // counts from 1 in each method; 0 if nothing refers to this line
  uint32_t refers_to = none;   // the line that it jumps to or takes the address of
  uint32_t jump_table = none;  // into Listing::jump_tables, for the jump that uses one
  uint32_t literal = none;     // into Listing::literals
  uint32_t origin = none;      // into Listing::origins, on the first line of each
  uint32_t variable = none;    // the first of those that start here; see Listing::next_variable
  LiveSetId live = none;       // before it runs, in an interruptible range
  LiveSetId safepoint = none;  // when it returns, for a call
  Phase phase = Phase::body;
  bool is_data = false;
  bool relocated = false;       // its hole has a base relocation, and its value is now relative too
  bool target_is_hole = false;  // the target or the line referred to is what its hole stands for
  bool named_again = false;     // a later line uses its result, and has the same target

  uint32_t end() const { return offset + instruction->size; }
};

// Where the lines from one to the next came from.
struct Origin {
  std::optional<uint32_t> bytecode_offset;
  SourceSpan span;
  std::string_view source_text;  // the span's first line, trimmed; empty if unknown
  uint32_t first_inlined = 0;    // into Listing::inlined, innermost first
  uint32_t inlined_count = 0;
};

// An edge of a region, just before a line. At one line, they are in the order of their kinds.
struct RegionMark {
  enum class Kind : uint8_t { try_end, handler_end, cold, funclet, filter, handler, try_start };

  uint32_t line = 0;  // may be one past the last
  Kind kind = Kind::funclet;
  uint32_t clause = 0;

  auto operator<=>(const RegionMark&) const = default;
};

struct JumpTable {
  Rva address;
  uint8_t entry_size = 0;
  uint32_t jump_offset = 0;
  std::vector<uint32_t> cases;  // code offsets
};

// One method's code, annotated. Views turn it into text.
struct Listing {
  Method method;
  InstructionSet instruction_set = InstructionSet::x64;
  Bytes hot_code;
  Bytes cold_code;
  std::vector<ListingLine> lines;  // they cover every byte, in order
  std::vector<JumpTable> jump_tables;
  std::vector<Bytes> literals;  // those that lie outside the method, and so have no lines

  MethodLayout layout;
  std::vector<Clause> clauses;
  std::vector<RegionMark> marks;  // sorted
  std::vector<Origin> origins;
  std::vector<InlinedSource> inlined;
  std::vector<Variable> variables;
  std::vector<uint32_t> next_variable;  // for each variable, another that starts at its line
  GcMap gc;                             // empty if the method has none

  // The first line that starts at or after a code offset, or the number of lines.
  uint32_t line_from(uint32_t offset) const {
    return offset < first_line_from.size() ? first_line_from[offset]
                                           : static_cast<uint32_t>(lines.size());
  }
  // The line that starts at a code offset, or none.
  uint32_t line_at(uint32_t offset) const {
    const uint32_t line = line_from(offset);
    return line < lines.size() && lines[line].offset == offset ? line : ListingLine::none;
  }
  std::span<const uint8_t> bytes_of(const ListingLine& line) const {
    const bool cold = line.offset >= method.size;
    return (cold ? cold_code : hot_code)
        .slice(line.offset - (cold ? method.size : 0), line.instruction->size)
        .span();
  }
  std::span<const InlinedSource> inlined_at(const Origin& origin) const {
    return std::span(inlined).subspan(origin.first_inlined, origin.inlined_count);
  }

  std::span<const uint32_t> first_line_from;  // for each byte of code
};

// Makes listings of one image's methods. Keep one for each thread: it remembers encodings, and
// reuses its memory.
class Lister {
 public:
  Lister(const Image& image, Diagnostics& diagnostics);
  ~Lister();

  // Both results last until the next call. They throw only if the file lacks the code.

  // Instructions, data, labels and targets, without the method's tables.
  const Listing& list_code(const Method& method);
  // With every annotation. A damaged table is reported, and left out.
  const Listing& list(const Method& method);

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace aotscope
