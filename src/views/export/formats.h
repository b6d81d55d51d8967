#pragma once

#include "base/diagnostics.h"
#include "base/output.h"
#include "image/image.h"

// Symbol files for other tools. A method whose tables are damaged is reported, and loses only what
// those tables hold. Names pass through Printable, so that none can end a line or a string.

namespace aotscope {

struct ExportJob {
  const Image& image;
  ProcessAddress load_address;  // of the image's address 0
  Diagnostics& diagnostics;
  Output& output;
  const Image* native_part = nullptr;  // see open/native_part.h
};

void export_perf_map(const ExportJob& job);
void export_r2r_map(const ExportJob& job);
void export_breakpad(const ExportJob& job);
void export_elf(const ExportJob& job);

}  // namespace aotscope
