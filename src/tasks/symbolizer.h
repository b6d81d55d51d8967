#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics.h"
#include "base/lazy.h"
#include "image/image.h"
#include "image/source_map.h"

namespace aotscope {

// A place in a method: one that has code of its own, or one that was inlined.
struct SymbolFrame {
  std::string_view name;          // empty if it is damaged
  std::string_view linkage_name;  // set if `name` was demangled from it
  std::optional<uint32_t> token;
  std::optional<uint32_t> bytecode_offset;
  SourceSpan span;
};

// What a Symbolizer decodes of one method.
struct MethodSymbols {
  // From `offset` to the next step. Bounds and lines are merged, so that a query is one search.
  struct Step {
    uint32_t offset = 0;
    std::optional<uint32_t> bytecode_offset;
    SourceSpan span;
  };

  Method method;
  std::string name;
  std::string_view linkage_name;
  std::vector<Step> steps;  // the first is at offset 0
};

// The answer to one query. Its names last until it is used for another. Keep one for each thread,
// so that a loop does not allocate.
class Symbolized {
 public:
  std::vector<SymbolFrame> frames;  // innermost first; empty if nothing is known
  // The method that holds the address, and the source of its first instruction.
  std::optional<Method> method;
  SourceSpan start;

  void clear() {
    frames.clear();
    method.reset();
    start = {};
  }

 private:
  friend class Symbolizer;

  MethodSymbols uncached_;
  std::vector<InlinedSource> inlined_;
};

// Turns addresses in one image into methods and lines. A few queries decode only what they touch.
// Once there are many, each method is decoded once and kept, so memory is bounded by the image and
// not by the queries. Safe to query from many threads. Damage goes to Diagnostics, and whatever is
// still readable is answered.
class Symbolizer {
 public:
  // Both must outlive this.
  Symbolizer(const Image& image, Diagnostics& diagnostics);

  const Image& image() const { return image_; }

  // The address is taken as it is: step a return address back first. False in a gap.
  bool at_address(Rva address, Symbolized& out) const;
  // Starts to load what queries for these addresses will read. In a large image a query is mostly
  // a chain of cache misses, and this lets those of a group overlap.
  static constexpr size_t prefetch_group = 32;
  void prefetch(std::span<const Rva> addresses) const;
  // For a frame that is known by a token and an IL offset, or a dex method index and a dex pc.
  // False if the image defines no such method.
  bool at_bytecode(uint32_t token, uint32_t bytecode_offset, Symbolized& out) const;

 private:
  struct Slot {
    std::atomic<const MethodSymbols*> symbols = nullptr;
    ~Slot() { delete symbols.load(); }
  };

  Slot* slots() const;
  const MethodSymbols* find(Rva address, MethodSymbols& scratch) const;
  const MethodSymbols* keep(Slot& slot, const MethodSymbols& symbols) const;
  void decode(const Method& method, MethodSymbols& out) const;

  const Image& image_;
  Diagnostics& diagnostics_;
  const SourceMap* source_map_;
  Lazy<std::unique_ptr<Slot[]>> slots_;  // one for each method
  mutable std::atomic<uint32_t> early_queries_ = 0;
  mutable std::atomic<size_t> kept_bytes_ = 0;
};

}  // namespace aotscope
