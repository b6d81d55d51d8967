#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/input.h"
#include "debuginfo/function_symbol.h"
#include "image/resolver.h"
#include "image/source_map.h"

namespace aotscope {

class ElfFile;
class MachOFile;

// Debug information for machine code, in either format. Safe to query from many threads.
//
// A function gets only the rows that start inside it. NativeAOT writes all its methods as one
// sequence, in which a method without source would otherwise continue its neighbour's last line.
class NativeLines {
 public:
  virtual ~NativeLines() = default;

  // Replaces `out` with a function's rows. Unless `has_inlining`, no inlined code is looked for.
  virtual void rows(const Method& function, bool has_inlining,
                    std::vector<SourceRow>& out) const = 0;
  // Appends what was inlined at an offset, innermost first.
  virtual void inlined_at(const Method& function, uint32_t offset,
                          std::vector<InlinedSource>& out) const = 0;
  // At least those that touch a range, in no order.
  virtual std::vector<FunctionSymbol> functions(Rva start, Rva end) const = 0;
};

// The bytes of `file` must outlive the result. `needed_by` is the image that it describes.
std::unique_ptr<NativeLines> open_dwarf(const ElfFile& file, const std::string& needed_by,
                                        Environment environment);
std::unique_ptr<NativeLines> open_dwarf(const MachOFile& file, const std::string& needed_by,
                                        Environment environment);
std::unique_ptr<NativeLines> open_native_pdb(Input file, std::string needed_by,
                                             Environment environment);

// Inlined calls are followed this deep. Optimised Rust and C++ reach about a hundred.
inline constexpr uint32_t deepest_inlining = 1024;

}  // namespace aotscope
