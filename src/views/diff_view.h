#pragma once

#include <span>

#include "base/text.h"
#include "tasks/diff.h"
#include "views/palette.h"

namespace aotscope {

// The sums over all files.
struct DiffTotals {
  uint64_t old_size = 0;
  uint64_t new_size = 0;
  uint64_t old_code_size = 0;
  uint64_t new_code_size = 0;
  size_t unchanged = 0;
  size_t counts[std::size(change_names)] = {};
  bool any_difference = false;  // in a method, or in which files there are

  explicit DiffTotals(std::span<const FileDiff> files);
};

// Both list at most `top` methods, those whose size moved most.
void write_diff_text(std::span<const FileDiff> files, size_t top, const Palette& palette,
                     Text& out);
// `verdict` is a sentence about the budget, or empty.
void write_diff_markdown(std::span<const FileDiff> files, size_t top, std::string_view verdict,
                         Text& out);

// A line for one method. `lines` may be empty.
void write_change_json(const FileDiff& file, const MethodChange& change,
                       std::span<const DiffLine> lines, Text& out);
// A line for one file.
void write_file_json(const FileDiff& file, Text& out);

struct ListingDiffStyle {
  unsigned context = 3;
  unsigned width = 0;  // of both sides together; 0 for a unified diff
};

void write_listing_diff(const MethodChange& change, std::span<const DiffLine> lines,
                        ListingDiffStyle style, const Palette& palette, Text& out);

}  // namespace aotscope
