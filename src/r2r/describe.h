#pragma once

#include <vector>

#include "base/row.h"
#include "image/image.h"
#include "r2r/image_file.h"

// What plain images, composite images, components and IL assemblies say of themselves alike.

namespace aotscope::r2r {

void describe_assembly(const clr::Assembly& assembly, Diagnostics& diagnostics, Row& out);
Definitions definitions_in(const clr::Assembly& assembly);
void describe_header(const ImageFile& file, Row& out);
std::vector<Row> section_rows(const Directory& directory);

// A section that holds one string.
std::string_view text_in(Bytes section);

}  // namespace aotscope::r2r
