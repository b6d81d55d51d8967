#pragma once

#include <optional>
#include <string_view>

#include "base/text.h"
#include "tasks/symbol_request.h"
#include "tasks/symbolizer.h"

// Replies in the words of llvm-symbolizer and addr2line, so that their clients can read them.

namespace aotscope {

struct ReplyOptions {
  enum class Style : uint8_t {
    llvm,      // "file:line:column", and a blank line after each reply
    gnu,       // "file:line", as llvm-symbolizer imitates addr2line
    binutils,  // addr2line itself, which pads addresses and has its own words for "unknown"
    json,
  };

  Style style = Style::llvm;
  bool addresses = false;
  bool functions = true;
  bool inlines = true;
  bool demangle = true;
  bool pretty = false;
  bool basenames = false;
  bool verbose = false;
  unsigned context_lines = 0;
};

// Writes the reply to one request. A JSON reply has no line feed, since it may be in an array.
class ReplyWriter {
 public:
  // `image` is null if the module could not be opened. `base` is what the request's address has
  // been lowered by, and is added to those in the reply.
  ReplyWriter(const ReplyOptions& options, const Image* image, uint64_t base, Text& out)
      : options_(options), image_(image), base_(base), out_(out) {}

  void code(const SymbolRequest& request, const Symbolized& answer);
  // A name may stand for several methods.
  void named_code(const SymbolRequest& request, std::span<const Symbolized> answers);
  void data(const SymbolRequest& request, std::string_view name);
  // No local variables are known.
  void frame(const SymbolRequest& request);
  // JSON alone has a reply that says why a module could not be opened.
  void error(const SymbolRequest& request, std::string_view message);

 private:
  bool is_json() const { return options_.style == ReplyOptions::Style::json; }
  void begin(const SymbolRequest& request);
  void end();
  void frames(const Symbolized& answer);
  void json_frame(const SymbolFrame& frame, const Symbolized* owner);
  void text_frame(const SymbolFrame& frame, const Symbolized* owner, bool is_caller);
  void verbose_place(const SymbolFrame& frame, const Symbolized* owner);
  void source_context(const SourceSpan& span, Text& out) const;
  std::string_view name_of(const SymbolFrame& frame) const;
  std::string_view path_of(const SourceSpan& span) const;

  const ReplyOptions& options_;
  const Image* image_;
  uint64_t base_;
  Text& out_;
};

}  // namespace aotscope
