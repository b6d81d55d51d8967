#pragma once

#include "base/row.h"
#include "r2r/r2r_image.h"

// The tables that only `dump` prints. Each reports its damage and goes on.

namespace aotscope::r2r {

// Their tokens, in order.
std::vector<uint32_t> available_types(const ImageFile& file, const Component& component);
// Reads the inlining tables for their damage alone, and spells no names.
void check_inlines(const R2rImage& image);
// A row for each method that was inlined, with the methods that it was inlined into.
void list_inlines(const R2rImage& image, const RowSink& sink);
// A row for each method that has profile data.
void list_pgo_data(const R2rImage& image, const RowSink& sink);

}  // namespace aotscope::r2r
