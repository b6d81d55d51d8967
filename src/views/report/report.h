#pragma once

#include <functional>
#include <memory>

#include "base/diagnostics.h"
#include "base/output.h"

// The `report` command's output: one HTML page that needs nothing else.

namespace aotscope {

class Image;
struct FileDiff;
struct Stacks;

struct ReportOptions {
  unsigned jobs = 1;
  // Called now and then, from any thread but one at a time.
  std::function<void(size_t done, size_t total)> progress;
};

// `diff` is null, or leads from an older build to this one.
void print_image_report(const std::shared_ptr<const Image>& image, const FileDiff* diff,
                        const ReportOptions& options, Diagnostics& diagnostics, Output& output);

void print_stack_report(const Stacks& stacks, Output& output);

}  // namespace aotscope
