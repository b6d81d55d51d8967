#pragma once

#include "base/parallel.h"
#include "views/report/method_table.h"

namespace aotscope {

// Prints a method's record: a line of JSON for the arrows, links and lanes (CodeFacts in
// page/gutter.js), then the text of its listing. The record is empty if the code can't be read.
// Sets callees[method], which has room for every method.
ItemPrinter make_code_printer(const MethodTable& methods, Diagnostics& diagnostics,
                              std::vector<std::vector<uint32_t>>& callees);

}  // namespace aotscope
