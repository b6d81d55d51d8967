#pragma once

#include <cstdint>
#include <string>

#include "base/text.h"
#include "dex/dex_file.h"

// Names as Java's stack traces have them, so a nested class keeps its '$'. Each function appends.

namespace aotscope::dex {

// "java.lang.String[]".
void spell_type(const DexFile& file, uint32_t type, Text& out);
// "java.lang.String.indexOf(int, int)".
void spell_method(const DexFile& file, uint32_t method, Text& out);
// "(int, int) -> long".
void spell_prototype(const DexFile& file, uint32_t prototype, Text& out);
// With quotes and escapes.
void spell_string(const DexFile& file, uint32_t string, Text& out);

// A class's source file under its package's folder, as in "java/lang/String.java". May be empty.
std::string source_path(const DexFile& file, uint32_t class_index);

}  // namespace aotscope::dex
