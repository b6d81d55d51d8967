#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.h"
#include "clr/gcinfo/x86_header.h"
#include "image/gc_map.h"

// An x86 prolog has one form. It may push ebp and set it, and then may align esp; it pushes edi,
// esi, ebx and ebp as far as the GC header says that they are saved; and it makes room for the
// locals. An epilog undoes that. Without ebp, and in a funclet, which runs with its parent's ebp
// and saves nothing, the CFA follows esp through each argument that is pushed.

namespace aotscope {
struct UnwindTable;
}

namespace aotscope::r2r {

// `code` is the main body.
void append_x86_rules(const clr::X86Header& header, Bytes code, std::span<const PushedBytes> pushed,
                      UnwindTable& out);
void append_x86_funclet_rules(OffsetRange range, std::span<const PushedBytes> pushed,
                              UnwindTable& out);

}  // namespace aotscope::r2r
