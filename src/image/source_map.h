#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "image/method.h"

namespace aotscope {

// Owned by a SourceMap, which has one for each file, so pointers can be compared.
struct SourceFile {
  std::string path;  // as the compiler recorded it
  std::string url;   // from Source Link; empty if there is none
};

// Lines and columns count from 1; 0 is unknown.
struct SourceSpan {
  const SourceFile* file = nullptr;  // null if the source is unknown
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t end_line = 0;
  uint32_t end_column = 0;

  bool operator==(const SourceSpan&) const = default;
};

// From `offset` to the next row, the code comes from `span`.
struct SourceRow {
  uint32_t offset = 0;
  SourceSpan span;
};

// The span in force at `offset`. Unknown before the first row.
SourceSpan span_at(std::span<const SourceRow> rows, uint32_t offset);

// A method that was inlined at some address, and where in it that address is.
struct InlinedSource {
  std::string name;
  std::optional<uint32_t> token;
  std::optional<uint32_t> bytecode_offset;
  SourceSpan span;
  std::string_view linkage_name;  // set if `name` was demangled from it
};

// Code to source, for one image. Symbol files are looked for on first use. Safe to query from
// many threads.
class SourceMap {
 public:
  virtual ~SourceMap() = default;

  // Replaces `out` with the method's own rows, by offset. Inlined code maps to its call site.
  virtual void rows(const Method& method, std::vector<SourceRow>& out) const = 0;

  // Replaces `out` with the methods inlined at an offset, innermost first.
  virtual void inlined_at(const Method&, uint32_t /*offset*/,
                          std::vector<InlinedSource>& out) const {
    out.clear();
  }

  // False if inlined_at never has an answer, so that a hot loop need not ask.
  virtual bool has_inlined_frames() const { return true; }

  // The method's mangled symbol, if its name was demangled from one.
  virtual std::string_view linkage_name(const Method&) const { return {}; }

  // For a frame that is known by its bytecode alone.
  virtual SourceSpan span_of(uint32_t /*module*/, uint32_t /*token*/,
                             uint32_t /*bytecode_offset*/) const {
    return {};
  }

  // The file's text, if it is embedded in the symbols or a file on disk has its checksum.
  virtual std::optional<std::string_view> text_of(const SourceFile&) const { return std::nullopt; }
};

}  // namespace aotscope
