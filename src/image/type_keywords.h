#pragma once

#include <string_view>
#include <utility>

namespace aotscope {

// The types of the System namespace that a name's parameters spell as C# keywords.
inline constexpr std::pair<std::string_view, std::string_view> type_keywords[] = {
    {"Boolean", "bool"},  {"Byte", "byte"},     {"Char", "char"},   {"Decimal", "decimal"},
    {"Double", "double"}, {"Int16", "short"},   {"Int32", "int"},   {"Int64", "long"},
    {"IntPtr", "nint"},   {"Object", "object"}, {"SByte", "sbyte"}, {"Single", "float"},
    {"String", "string"}, {"UInt16", "ushort"}, {"UInt32", "uint"}, {"UInt64", "ulong"},
    {"UIntPtr", "nuint"}, {"Void", "void"}};

}  // namespace aotscope
