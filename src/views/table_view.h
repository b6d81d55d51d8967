#pragma once

#include "base/diagnostics.h"
#include "base/output.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// One of `dump`'s tables. Only a table with rows for each method is narrowed by the selection.
// Where several images are printed together, `with_path` adds the image's to each JSON row.
void print_table(const Table& table, const Selection& selection, bool with_path,
                 const ViewOptions& options, Diagnostics& diagnostics, Output& output);

}  // namespace aotscope
