#pragma once

#include <vector>

#include "base/row.h"
#include "r2r/image_file.h"

// The fields of `info` that plain images, composite images, components and IL assemblies share.

namespace aotscope::r2r {

void describe_assembly(const clr::Assembly& assembly, Diagnostics& diagnostics, Row& out);
void describe_header(const ImageFile& file, Row& out);
std::vector<Row> section_rows(const Directory& directory);

// A section that holds one string.
std::string_view text_in(Bytes section);

}  // namespace aotscope::r2r
