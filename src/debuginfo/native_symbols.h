#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/lazy.h"
#include "debuginfo/function_symbol.h"
#include "image/image.h"
#include "image/resolver.h"
#include "image/source_map.h"

namespace aotscope {

class DebugSection;
class ElfFile;
class MachOFile;
class PeFile;

// What a linked program's symbol tables, DWARF or native PDB say, whether they are in the program
// or in a debug file. That file is looked for on the first query, and one warning says if it is
// missing. Safe to query from many threads.
class NativeSymbols final : public SourceMap {
 public:
  using Container = std::variant<const ElfFile*, const PeFile*, const MachOFile*>;
  // Reading inlined frames costs far more than reading lines, and NativeAOT records none, so
  // `skip` is for managed code.
  enum class Inlining { read, skip };

  // `container` must outlive this.
  NativeSymbols(std::string path, Container container, Environment environment, Inlining inlining);
  ~NativeSymbols() override;

  // Every function symbol, by address. Of those at one address, the best name comes first.
  std::span<const FunctionSymbol> functions() const;
  // The best symbol of those that start last at or before `address`, which may end before it. For
  // a few queries: it does not build the list.
  std::optional<FunctionSymbol> function_before(Rva address) const;
  // The unwind rules of ELF code that was compiled without .eh_frame. Empty if there are none.
  Bytes debug_frame() const;

  void rows(const Method& method, std::vector<SourceRow>& out) const override;
  void inlined_at(const Method& method, uint32_t offset,
                  std::vector<InlinedSource>& out) const override;
  bool has_inlined_frames() const override { return inlining_ == Inlining::read; }
  std::string_view linkage_name(const Method& method) const override;
  std::optional<std::string_view> text_of(const SourceFile& file) const override;

 private:
  struct Found;
  const Found& found() const;
  void open_debug_file(Found& found) const;
  std::vector<FunctionSymbol> read_functions(std::optional<Rva> only_before) const;
  void fill_gaps(std::optional<Rva> only_at, std::vector<FunctionSymbol>& sorted) const;
  std::vector<FunctionSymbol> read_elf_functions(const ElfFile& program,
                                                 std::optional<Rva> only_before) const;

  std::string path_;
  Container container_;
  Environment environment_;
  Inlining inlining_;
  Lazy<std::unique_ptr<Found>> found_;
  Lazy<std::vector<FunctionSymbol>> functions_;
  Lazy<std::vector<uint8_t>> mini_debug_info_;
  Lazy<std::unique_ptr<DebugSection>> debug_frame_;
  mutable std::atomic<unsigned> passes_ = 0;
};

BuildIds build_ids_of(NativeSymbols::Container container);

}  // namespace aotscope
