#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "image/image.h"
#include "image/resolver.h"
#include "image/source_map.h"

namespace aotscope {

class IlPdb;
class PeFile;

// Lines and local names for one assembly's IL, however that was compiled to machine code. The PDB
// is embedded, portable or a Windows one. It is looked for on the first query, and one warning says
// if it is missing. Only the method asked for is decoded. Safe to query from many threads.
class IlSymbols {
 public:
  // `assembly` must outlive this.
  IlSymbols(std::string path, const PeFile& assembly, Environment environment);
  ~IlSymbols();

  SourceSpan span_of(uint32_t token, uint32_t il_offset) const;
  // Replaces `out` with the rows of a body that has these bounds.
  void rows(uint32_t token, std::span<const Bound> bounds, std::vector<SourceRow>& out) const;
  // Gives each local among `variables` the name that its slot has where it lives.
  void name_locals(uint32_t token, std::span<const Bound> bounds,
                   std::span<Variable> variables) const;

 private:
  const IlPdb* pdb() const;
  std::unique_ptr<IlPdb> open_pdb() const;
  const std::vector<SourceRow>& sequence_points(uint32_t token) const;

  std::string path_;
  const PeFile& assembly_;
  Environment environment_;
  Lazy<std::unique_ptr<IlPdb>> pdb_;
};

// The SourceMap of any image whose methods have tokens and bounds.
class IlSourceMap final : public SourceMap {
 public:
  // Takes Method::module. Null if that assembly is missing.
  using Modules = std::function<const IlSymbols*(uint32_t module)>;

  IlSourceMap(const Image& image, Modules modules) : image_(image), modules_(std::move(modules)) {}

  void rows(const Method& method, std::vector<SourceRow>& out) const override;
  bool has_inlined_frames() const override { return false; }
  SourceSpan span_of(uint32_t module, uint32_t token, uint32_t il_offset) const override;
  std::optional<std::string_view> text_of(const SourceFile& file) const override;

 private:
  const Image& image_;
  Modules modules_;
};

}  // namespace aotscope
