#pragma once

#include <span>

#include "base/text.h"
#include "tasks/size.h"
#include "views/palette.h"

namespace aotscope {

// An indented table with a total.
void write_size_text(const SizeNode& file, std::span<const SizeLevel> levels,
                     const Palette& palette, Text& out);
// These two print the innermost rows only, so that all of them add up to the file's size.
void write_size_json(const SizeNode& file, std::span<const SizeLevel> levels, Text& out);
void write_size_csv(const SizeNode& file, std::span<const SizeLevel> levels, Text& out);

// With commas between the thousands.
std::string grouped_digits(uint64_t number);

}  // namespace aotscope
