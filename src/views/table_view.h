#pragma once

#include "base/diagnostics.h"
#include "base/output.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// One of `dump`'s tables. Only a table with rows for each method is narrowed by the selection.
void print_table(const Table& table, const Selection& selection, const ViewOptions& options,
                 Diagnostics& diagnostics, Output& output);

}  // namespace aotscope
