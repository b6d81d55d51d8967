#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "debuginfo/document.h"
#include "image/method_tables.h"

namespace aotscope {

struct CodeView;

struct LocalName {
  OffsetRange scope;  // in IL offsets
  uint32_t slot = 0;
  std::string_view name;
};

// A PDB for managed code, in either format.
class IlPdb {
 public:
  virtual ~IlPdb() = default;

  // Replaces `out` with a method's visible sequence points, by IL offset.
  virtual void sequence_points(uint32_t token, std::vector<SourceRow>& out) const = 0;
  // Those that the programmer named. A scope comes before the scopes inside it.
  virtual std::vector<LocalName> locals(uint32_t token) const = 0;
};

// Says why a file is not the PDB that a CodeView record names, or nothing if it is.
std::optional<std::string> portable_pdb_mismatch(Bytes file, const CodeView& wanted);

std::unique_ptr<IlPdb> open_portable_pdb(Input file, std::string needed_by,
                                         Environment environment);
std::unique_ptr<IlPdb> open_windows_il_pdb(Input file, std::string needed_by,
                                           Environment environment);

// The line of a sequence point that stands for no source.
inline constexpr uint32_t hidden_line = 0xfeefee;

}  // namespace aotscope
