#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dex/dex_file.h"

namespace aotscope::dex {

// From `pc` to the next entry, the bytecode comes from `line`.
struct LineEntry {
  uint32_t pc = 0;
  uint32_t line = 0;
};

// The bytecode before the first entry is a prolog, and has that line too. 0 if there are none.
uint32_t line_at(std::span<const LineEntry> lines, uint32_t pc);

struct Handler {
  std::optional<uint32_t> type;  // none for `finally` and `synchronized`, which catch everything
  uint32_t pc = 0;
};

// What a method's code item says besides the bytecode.
class Code {
 public:
  // Nothing if the file does not define the method, or defines it without bytecode.
  static std::optional<Code> of(const DexFile& file, uint32_t method);

  uint32_t length() const { return length_; }
  // The arguments are the last of the registers.
  uint32_t registers() const { return registers_; }
  uint32_t arguments() const { return arguments_; }

  // If the instruction at `pc` is a call, the method that it names.
  std::optional<uint32_t> callee_at(uint32_t pc) const;

  // Replaces `out`.
  void lines(std::vector<LineEntry>& out) const;

  // Try blocks do not overlap: each lists the handlers of all the statements around it.
  uint32_t try_count() const { return try_count_; }
  std::optional<uint32_t> try_at(uint32_t pc) const;
  // Replaces `out`, in the order in which they are tried.
  void handlers(uint32_t try_index, std::vector<Handler>& out) const;

 private:
  Code(const DexFile& file, uint32_t method) : file_(&file), method_(method) {}

  uint64_t read_standard_header(uint64_t offset);
  uint64_t read_compact_header(uint64_t offset);
  uint32_t compact_line_table() const;

  const DexFile* file_;
  uint32_t method_;
  uint32_t length_ = 0;
  uint32_t registers_ = 0;
  uint32_t arguments_ = 0;
  uint32_t try_count_ = 0;
  uint32_t line_table_ = 0;
  uint64_t bytecode_ = 0;
  uint64_t tries_ = 0;
};

}  // namespace aotscope::dex
