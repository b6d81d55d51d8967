#include "dex/spelling.h"

#include <algorithm>

#include "base/escape.h"
#include "base/limits.h"

namespace aotscope::dex {
namespace {

std::u16string to_utf16(std::string_view modified_utf8) {
  std::u16string units;
  for (const char character : modified_utf8) {
    const auto byte = static_cast<uint8_t>(character);
    if ((byte & 0xc0) == 0x80 && !units.empty()) {
      units.back() = static_cast<char16_t>(units.back() << 6 | (byte & 0x3f));
    } else {
      units.push_back(byte < 0x80 ? byte : byte & (byte < 0xe0 ? 0x1f : 0x0f));
    }
  }
  return units;
}

Bytes bytes_of(const std::u16string& units) { return {units.data(), units.size() * 2, "string"}; }

void append(std::string_view modified_utf8, Text& out) {
  uint8_t bits = 0;
  for (const char character : modified_utf8) bits |= static_cast<uint8_t>(character);
  if (bits < 0x80) {
    out << modified_utf8;
  } else {
    out << to_utf8(bytes_of(to_utf16(modified_utf8)));
  }
}

std::string_view primitive_name(char letter) {
  constexpr std::string_view letters = "VZBSCIJFD";
  constexpr std::string_view names[] = {"void", "boolean", "byte",  "short", "char",
                                        "int",  "long",    "float", "double"};
  const size_t index = letters.find(letter);
  return index == std::string_view::npos ? "?" : names[index];
}

void spell_parameters(const DexFile& file, Bytes types, Text& out) {
  const size_t start = out.size();
  out << '(';
  for (size_t at = 0; at < types.size(); at += 2) {
    if (out.size() - start > Limits::name_length) types.fail(at, "a method's name is too long");
    if (at > 0) out << ", ";
    spell_type(file, types.u16(at), out);
  }
  out << ')';
}

}  // namespace

void spell_type(const DexFile& file, uint32_t type, Text& out) {
  std::string_view descriptor = file.descriptor(type);
  const size_t rank = std::min(descriptor.find_first_not_of('['), descriptor.size());
  descriptor.remove_prefix(rank);
  if (descriptor.size() < 2) {
    out << primitive_name(descriptor.empty() ? '?' : descriptor[0]);
  } else {
    const size_t start = out.size();
    append(descriptor.substr(1, descriptor.size() - 2), out);
    char* end = out.reserve(0);
    std::transform(end - (out.size() - start), end, end - (out.size() - start),
                   [](char character) { return character == '/' ? '.' : character; });
  }
  for (size_t i = 0; i < rank; ++i) out << "[]";
}

void spell_method(const DexFile& file, uint32_t method, Text& out) {
  const MethodId id = file.method(method);
  spell_type(file, id.owner, out);
  append(file.string(id.name), out << '.');
  spell_parameters(file, file.prototype(id.prototype).parameters, out);
}

void spell_prototype(const DexFile& file, uint32_t prototype, Text& out) {
  const Prototype parts = file.prototype(prototype);
  spell_parameters(file, parts.parameters, out);
  spell_type(file, parts.return_type, out << " -> ");
}

void spell_string(const DexFile& file, uint32_t string, Text& out) {
  out << StringLiteral{bytes_of(to_utf16(file.string(string)))};
}

std::string source_path(const DexFile& file, uint32_t class_index) {
  const std::string_view name = file.source_file(class_index);
  const std::string_view descriptor = file.descriptor(file.type_of_class(class_index));
  const size_t package_end = descriptor.rfind('/');
  Text path;
  if (!name.empty() && name.find('/') == std::string_view::npos &&
      package_end != std::string_view::npos) {
    append(descriptor.substr(1, package_end), path);
  }
  append(name, path);
  return path.str();
}

}  // namespace aotscope::dex
