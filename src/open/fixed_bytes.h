#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"

// A loaded assembly differs from its file in three places only. The loader adds the load address to
// relocated fields, the runtime fills the import cells, and the program may write to static fields
// that have their data in the image. All else stays as it is, even in a writable section.

namespace aotscope {

// The parts of a file's sections that no process changes, in the file's order. Nothing unless it
// is an assembly or a composite ReadyToRun image. Throws if its tables are damaged.
std::optional<std::vector<Bytes>> fixed_bytes_of(Bytes file);

}  // namespace aotscope
