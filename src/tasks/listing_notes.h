#pragma once

#include <unordered_map>
#include <vector>

#include "tasks/listing.h"

namespace aotscope {

// Adds what a method's tables say to the lines of its Listing.
class Annotator {
 public:
  Annotator(const Image& image, Diagnostics& diagnostics, Listing& listing)
      : image_(image), diagnostics_(diagnostics), listing_(listing) {}

  void clear();
  void annotate();

 private:
  template <typename Read, typename Table>
  void read_table(Table& table, Read read);
  void mark_regions();
  void mark_phases();
  void set_phase(OffsetRange range, ListingLine::Phase phase);
  void mark_origins();
  void add_inlined(uint32_t offset, Origin& origin);
  void mark_variables();
  void mark_liveness();
  void mark_unlisted_calls();
  std::string_view source_text(const SourceSpan& span);

  const Image& image_;
  Diagnostics& diagnostics_;
  Listing& listing_;
  const SourceMap* source_map_ = nullptr;
  std::vector<Bound> bounds_;
  std::vector<SourceRow> rows_;
  std::vector<InlinedSource> frames_;
  std::unordered_map<const SourceFile*, std::vector<std::string_view>> source_lines_;
};

}  // namespace aotscope
