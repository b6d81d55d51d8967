#include "open/store_layout.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

namespace aotscope {
namespace {

using Kind = BuildKey::Kind;

bool has_key(const FileRequest& request) {
  constexpr size_t most_digits = 128;
  const std::string& digits = request.key.digits;
  return request.mismatch && request.key.kind != Kind::none && digits.size() > 2 &&
         digits.size() <= most_digits && std::ranges::all_of(digits, llvm::isHexDigit);
}

bool is_elf(Kind kind) { return kind == Kind::elf || kind == Kind::elf_debug; }

std::optional<std::string> first_name(const FileRequest& request) {
  for (const std::string& name : request.names) {
    if (auto plain = plain_file_name(name)) return plain;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> plain_file_name(std::string_view recorded) {
  constexpr size_t longest_name = 255;
  const std::string_view name = file_name(recorded);
  const auto is_control = [](unsigned char character) { return character < ' '; };
  if (name.empty() || name == "." || name == ".." || name.size() > longest_name ||
      std::ranges::any_of(name, is_control)) {
    return std::nullopt;
  }
  return std::string(name);
}

std::optional<std::string> symbol_server_key(const FileRequest& request) {
  const std::optional<std::string> own_name = first_name(request);
  if (!has_key(request) || !own_name) return std::nullopt;
  const std::string name = llvm::StringRef(*own_name).lower();
  const std::string& id = request.key.digits;
  switch (request.key.kind) {
    case Kind::elf:  // a shorter build id is padded to 20 bytes
      return format("{0}/elf-buildid-{1:0<40}/{0}", name, id);
    case Kind::elf_debug:
      return format("_.debug/elf-buildid-sym-{:0<40}/_.debug", id);
    case Kind::macho:
      return format("{0}/mach-uuid-{1}/{0}", name, id);
    case Kind::macho_debug:
      return format("_.dwarf/mach-uuid-sym-{}/_.dwarf", id);
    default:
      return format("{0}/{1}/{0}", name, id);
  }
}

std::optional<std::string> debuginfod_key(const FileRequest& request) {
  if (!has_key(request) || !is_elf(request.key.kind)) return std::nullopt;
  return format("buildid/{}/{}", request.key.digits,
                request.key.kind == Kind::elf ? "executable" : "debuginfo");
}

std::vector<std::string> store_paths(const FileRequest& request) {
  std::vector<std::string> paths;
  if (const std::optional<std::string> key = symbol_server_key(request)) {
    paths.push_back(*key);
    // A large store has one more level, named by the first two letters.
    if (!key->starts_with("..")) paths.push_back(format("{}/{}", key->substr(0, 2), *key));
  }
  if (const std::optional<std::string> key = debuginfod_key(request)) {
    const std::string& id = request.key.digits;
    paths.push_back(*key);
    paths.push_back(key->substr(key->find('/') + 1));  // a debuginfod client's cache
    paths.push_back(format(".build-id/{}/{}{}", id.substr(0, 2), id.substr(2),
                           request.key.kind == Kind::elf ? "" : ".debug"));
  }
  if (request.key.kind == Kind::macho_debug) {
    const std::string_view program = file_name(request.needed_by);
    paths.push_back(format("{0}.dSYM/Contents/Resources/DWARF/{0}", program));
    paths.push_back(format("Contents/Resources/DWARF/{}", program));
  }
  return paths;
}

}  // namespace aotscope
