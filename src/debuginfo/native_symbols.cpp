#include "debuginfo/native_symbols.h"

#include <algorithm>

#include "base/escape.h"
#include "base/overloaded.h"
#include "container/elf.h"
#include "container/macho.h"
#include "container/pe.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/debug_section.h"
#include "debuginfo/document.h"
#include "debuginfo/native_lines.h"

namespace aotscope {
namespace {

// By address, and then the best name first: "malloc" is better known than "__libc_malloc".
bool comes_before(const FunctionSymbol& a, const FunctionSymbol& b) {
  if (a.address != b.address) return a.address < b.address;
  if (a.rank != b.rank) return a.rank > b.rank;
  return a.name.find_first_not_of('_') < b.name.find_first_not_of('_');
}

// With `only_before`, just those that start last at or before it, whose names alone are read.
void append_functions(const ElfFile& file, const ElfSymbols& table, std::optional<Rva> only_before,
                      std::vector<FunctionSymbol>& out) {
  const uint64_t address_mask = file.arch() == Arch::arm ? ~uint64_t{1} : ~uint64_t{0};
  std::vector<ElfSymbol> chosen;
  for (size_t i = 0, count = table.size(); i < count; ++i) {
    ElfSymbol symbol = table[i];
    if (symbol.kind != ElfSymbol::Kind::function || !symbol.defined || !symbol.address) continue;
    symbol.address.value &= address_mask;
    if (only_before) {
      if (symbol.address > *only_before) continue;
      if (!chosen.empty() && symbol.address < chosen.back().address) continue;
      if (!chosen.empty() && symbol.address > chosen.back().address) chosen.clear();
    }
    chosen.push_back(symbol);
  }
  for (const ElfSymbol& symbol : chosen) {
    const std::string_view name = table.name_of(symbol);
    out.push_back(
        {.address = symbol.address,
         .size = symbol.size <= UINT32_MAX ? static_cast<uint32_t>(symbol.size) : 0,
         .rank = static_cast<uint8_t>((symbol.size != 0 ? 2 : 0) + (symbol.global ? 1 : 0)),
         .name = name.substr(0, name.find('@'))});  // without a symbol version
  }
}

void append_functions(const MachOFile& file, std::vector<FunctionSymbol>& out) {
  const std::span<const MachOFile::Section> sections = file.sections();
  for (const MachOFile::Symbol& symbol : file.symbols()) {
    const size_t index = symbol.section - size_t{1};
    if (index < sections.size() && sections[index].is_code() &&
        symbol.address.within(sections[index].address, sections[index].size)) {
      out.push_back({.address = symbol.address, .rank = symbol.exported, .name = symbol.name});
    }
  }
}

void append_exports(const PeFile& file, std::vector<FunctionSymbol>& out) {
  const DataDirectory table = file.directory(PeFile::Directory::exports);
  for (const PeFile::Export& entry : file.exports()) {
    const Segment* segment = file.memory().segment_at(entry.address);
    const bool is_forwarded = entry.address.within(table.address(), table.size);
    if (segment != nullptr && segment->executable && !is_forwarded) {
      out.push_back({.address = entry.address, .is_export = true, .name = entry.name});
    }
  }
}

}  // namespace

struct NativeSymbols::Found {
  std::string path;  // of the file that has the debug information
  Input file;
  std::optional<ElfFile> elf;
  std::optional<MachOFile> macho;
  std::unique_ptr<NativeLines> lines;
};

NativeSymbols::NativeSymbols(std::string path, Container container, Environment environment,
                             Inlining inlining)
    : path_(std::move(path)),
      container_(container),
      environment_(environment),
      inlining_(inlining) {}

NativeSymbols::~NativeSymbols() = default;

const NativeSymbols::Found& NativeSymbols::found() const {
  return *found_.get([&] {
    auto found = std::make_unique<Found>();
    found->path = path_;
    try {
      open_debug_file(*found);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::damaged) {
        environment_.diagnostics.damage(found->path, error);
      } else {
        environment_.diagnostics.warn(found->path, error.what());
      }
    }
    return found;
  });
}

void NativeSymbols::open_debug_file(Found& found) const {
  const auto* elf = std::get_if<const ElfFile*>(&container_);
  const auto* macho = std::get_if<const MachOFile*>(&container_);
  if (elf != nullptr && has_dwarf(**elf)) {
    found.lines = open_dwarf(**elf, path_, environment_);
    return;
  }
  if (macho != nullptr && (*macho)->section("__debug_info") != nullptr) {
    found.lines = open_dwarf(**macho, path_, environment_);
    return;
  }
  const std::optional<FileRequest> request = std::visit(
      [&](const auto* program) { return debug_file_request(path_, *program); }, container_);
  if (!request) throw_unusable("names no debug file, so there are no source lines");
  std::optional<Input> file = environment_.resolver.find(*request);
  if (!file) return;
  found.path = file->path;
  found.file = std::move(*file);
  if (elf != nullptr) {
    found.lines = open_dwarf(found.elf.emplace(found.file.bytes), found.path, environment_);
  } else if (macho != nullptr) {
    found.macho = macho_with_uuid(found.file.bytes, (*macho)->uuid());
    if (found.macho) found.lines = open_dwarf(*found.macho, found.path, environment_);
  } else {
    found.lines = open_native_pdb(found.file, found.path, environment_);
  }
}

// The fullest table that there is.
std::vector<FunctionSymbol> NativeSymbols::read_elf_functions(
    const ElfFile& program, std::optional<Rva> only_before) const {
  std::vector<FunctionSymbol> out;
  const bool has_table = program.static_symbols().size() != 0;
  const ElfFile& file = !has_table && found().elf ? *found().elf : program;
  if (file.static_symbols().size() != 0) {
    append_functions(file, file.static_symbols(), only_before, out);
    return out;
  }
  append_functions(program, program.dynamic_symbols(), only_before, out);
  for (FunctionSymbol& symbol : out) symbol.is_export = true;
  const std::vector<uint8_t>& mini = mini_debug_info_.get([&] { return mini_debug_info(program); });
  if (!mini.empty()) {
    const ElfFile symbols(Bytes(mini, ".gnu_debugdata"));
    append_functions(symbols, symbols.static_symbols(), only_before, out);
  }
  return out;
}

// NativeAOT's linker discards the symbols of static C++ functions, so only the DWARF names them.
// Looking in the gaps alone leaves most units unread.
void NativeSymbols::fill_gaps(std::optional<Rva> only_at,
                              std::vector<FunctionSymbol>& sorted) const {
  constexpr uint64_t function_alignment = 16;
  const size_t count = sorted.size();
  Rva covered;
  for (size_t next = 0; next <= count; ++next) {
    const Rva end = next < count ? sorted[next].address : Rva(UINT64_MAX);
    const bool is_wanted = only_at ? covered <= *only_at && *only_at < end
                                   : covered < end && end - covered >= function_alignment;
    if (is_wanted && found().lines) {
      for (const FunctionSymbol& function :
           found().lines->functions(only_at.value_or(covered), only_at ? *only_at + 1 : end)) {
        if (function.address >= covered) sorted.push_back(function);
      }
    }
    if (next < count) covered = std::max(covered, end + std::max(sorted[next].size, 1U));
  }
  if (sorted.size() > count) std::ranges::stable_sort(sorted, comes_before);
}

std::vector<FunctionSymbol> NativeSymbols::read_functions(std::optional<Rva> only_before) const {
  std::vector<FunctionSymbol> out;
  const auto read =
      Overloaded{[&](const ElfFile* program) { out = read_elf_functions(*program, only_before); },
                 [&](const MachOFile* program) {
                   append_functions(found().macho ? *found().macho : *program, out);
                 },
                 [&](const PeFile* program) {
                   if (found().lines)
                     out = found().lines->functions(Rva(), Rva(program->image_size()));
                   append_exports(*program, out);
                 }};
  environment_.diagnostics.attempt(path_, [&] { std::visit(read, container_); });
  std::ranges::stable_sort(out, comes_before);
  if (inlining_ == Inlining::read && std::holds_alternative<const ElfFile*>(container_)) {
    environment_.diagnostics.attempt(path_, [&] { fill_gaps(only_before, out); });
  }
  return out;
}

std::span<const FunctionSymbol> NativeSymbols::functions() const {
  return functions_.get([&] { return read_functions(std::nullopt); });
}

std::optional<FunctionSymbol> NativeSymbols::function_before(Rva address) const {
  // Sorting a table costs about as much as this many passes over it.
  constexpr unsigned most_passes = 64;
  std::vector<FunctionSymbol> nearby;
  const bool makes_a_pass = !functions_.ready() && passes_++ < most_passes &&
                            std::holds_alternative<const ElfFile*>(container_);
  if (makes_a_pass) nearby = read_functions(address);
  const std::span<const FunctionSymbol> sorted = makes_a_pass ? nearby : functions();
  const auto next = std::ranges::upper_bound(sorted, address, {}, &FunctionSymbol::address);
  if (next == sorted.begin()) return std::nullopt;
  return *std::ranges::lower_bound(sorted, std::prev(next)->address, {}, &FunctionSymbol::address);
}

Bytes NativeSymbols::debug_frame() const {
  const auto& section = debug_frame_.get([&]() -> std::unique_ptr<DebugSection> {
    const auto* program = std::get_if<const ElfFile*>(&container_);
    if (program == nullptr) return nullptr;
    const bool has_own = (*program)->section(".debug_frame") != nullptr;
    return std::make_unique<DebugSection>(!has_own && found().elf ? *found().elf : **program,
                                          ".debug_frame");
  });
  return section ? section->all() : Bytes();
}

void NativeSymbols::rows(const Method& method, std::vector<SourceRow>& out) const {
  const Found& debug = found();
  const auto read = [&] { debug.lines->rows(method, has_inlined_frames(), out); };
  if (!debug.lines || !environment_.diagnostics.attempt(debug.path, read)) out.clear();
  // A state machine's method starts with hidden points, so its prolog has no row.
  if (inlining_ == Inlining::skip && !out.empty()) out.front().offset = 0;
}

void NativeSymbols::inlined_at(const Method& method, uint32_t offset,
                               std::vector<InlinedSource>& out) const {
  out.clear();
  if (!has_inlined_frames()) return;
  const Found& debug = found();
  const auto read = [&] { debug.lines->inlined_at(method, offset, out); };
  if (debug.lines && !environment_.diagnostics.attempt(debug.path, read)) out.clear();
}

std::string_view NativeSymbols::linkage_name(const Method& method) const {
  if (inlining_ == Inlining::skip) return {};  // managed methods are named by their metadata
  const std::optional<FunctionSymbol> symbol = function_before(method.address);
  return symbol && symbol->address == method.address ? symbol->name : std::string_view();
}

std::optional<std::string_view> NativeSymbols::text_of(const SourceFile& file) const {
  return Documents::text_of(file);
}

BuildIds build_ids_of(NativeSymbols::Container container) {
  const auto read = Overloaded{
      [](const ElfFile* file) {
        const std::optional<ElfFile::DebugLink> link = file->debug_link();
        return BuildIds{.code_id = to_hex(file->build_id().span()),
                        .debug_file = link ? std::string(link->name) : ""};
      },
      [](const MachOFile* file) { return BuildIds{.code_id = to_hex(file->uuid().span())}; },
      [](const PeFile* file) {
        BuildIds ids{.code_id = BuildKey::of_pe(file->timestamp(), file->image_size()).digits};
        if (const std::vector<CodeView> records = file->codeviews(); !records.empty()) {
          ids.debug_id = BuildKey::of_windows_pdb(records[0].guid, records[0].age).digits;
          ids.debug_file = file_name(records[0].path);
        }
        return ids;
      }};
  return std::visit(read, container);
}

}  // namespace aotscope
