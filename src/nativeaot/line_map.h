#pragma once

#include <cstdint>
#include <vector>

#include "base/lazy.h"
#include "image/source_map.h"
#include "nativeaot/module.h"

// .NET 11 can build line numbers into a program. A hash table has an entry for each method: steps
// in code offset and in line, with a change of document marked by an offset step of 0.

namespace aotscope::nativeaot {

// The debug file's lines, or else the program's own. Both arguments must outlive this.
class LineMap final : public SourceMap {
 public:
  LineMap(const Module& module, const SourceMap& debug_file)
      : module_(module), debug_file_(debug_file) {}

  void rows(const Method& method, std::vector<SourceRow>& out) const override;
  bool has_inlined_frames() const override { return false; }
  std::optional<std::string_view> text_of(const SourceFile& file) const override;

 private:
  struct Entry {
    Rva method;
    uint64_t position;
  };
  struct Index {
    std::vector<Entry> entries;  // by method
    std::vector<SourceFile> documents;
  };

  const Index& index() const;

  const Module& module_;
  const SourceMap& debug_file_;
  Lazy<Index> index_;
};

}  // namespace aotscope::nativeaot
