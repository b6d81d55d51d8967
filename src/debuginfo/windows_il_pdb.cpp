// In a Windows PDB for managed code, the global symbols have a reference for each method, named by
// its token in hexadecimal. That leads to a procedure record, whose place in the pretended section
// selects its lines, and whose nested blocks hold the names of its local slots.

#include <charconv>

#include <llvm/DebugInfo/CodeView/CodeView.h>

#include "debuginfo/il_pdb.h"
#include "debuginfo/pdb_file.h"

namespace aotscope {
namespace {

namespace cv = llvm::codeview;

class WindowsIlPdb final : public IlPdb {
 public:
  WindowsIlPdb(Input file, std::string needed_by, Environment environment);

  void sequence_points(uint32_t token, std::vector<SourceRow>& out) const override;
  std::vector<LocalName> locals(uint32_t token) const override;

 private:
  struct Reference {
    uint32_t module = 0;
    uint32_t position = 0;
  };

  PdbFile pdb_;
  std::unordered_map<uint32_t, Reference> by_token_;
};

WindowsIlPdb::WindowsIlPdb(Input file, std::string needed_by, Environment environment)
    : pdb_(std::move(file), std::move(needed_by), environment) {
  for (Cursor cursor(pdb_.global_symbols()); !cursor.at_end();) {
    const auto [kind, data] = CodeViewRecord::read(cursor);
    if (kind != cv::S_TOKENREF) continue;
    const std::string_view name = data.c_string(10);
    uint32_t token = 0;
    std::from_chars(name.data(), name.data() + name.size(), token, 16);
    by_token_[token] = {data.u16(8) - 1U, data.u32(4)};
  }
}

void WindowsIlPdb::sequence_points(uint32_t token, std::vector<SourceRow>& out) const {
  out.clear();
  const auto reference = by_token_.find(token);
  if (reference == by_token_.end()) return;
  const PdbModule& module = pdb_.module(reference->second.module);
  const PdbProcedure procedure = module.procedure_at(reference->second.position);
  module.lines(procedure.start, procedure.size, out);
}

std::vector<LocalName> WindowsIlPdb::locals(uint32_t token) const {
  constexpr uint16_t compiler_generated = 4;
  const auto reference = by_token_.find(token);
  if (reference == by_token_.end()) return {};
  const PdbProcedure procedure =
      pdb_.module(reference->second.module).procedure_at(reference->second.position);

  std::vector<LocalName> locals;
  std::vector<OffsetRange> scopes = {{0, procedure.size}};
  for (Cursor cursor(procedure.children); !cursor.at_end();) {
    const auto [kind, data] = CodeViewRecord::read(cursor);
    if (kind == cv::S_BLOCK32) {
      const uint32_t start = data.u32(12) - procedure.start.offset;
      scopes.push_back({start, start + data.u32(8)});
    } else if (kind == cv::S_END && scopes.size() > 1) {
      scopes.pop_back();
    } else if (kind == cv::S_MANSLOT && (data.u16(14) & compiler_generated) == 0) {
      locals.push_back({scopes.back(), data.u32(0), data.c_string(16)});
    }
  }
  return locals;
}

}  // namespace

std::unique_ptr<IlPdb> open_windows_il_pdb(Input file, std::string needed_by,
                                           Environment environment) {
  return std::make_unique<WindowsIlPdb>(std::move(file), std::move(needed_by), environment);
}

}  // namespace aotscope
