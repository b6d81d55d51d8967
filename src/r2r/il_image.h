#pragma once

#include <memory>
#include <optional>

#include "debuginfo/il_symbols.h"
#include "image/image.h"
#include "r2r/image_file.h"

namespace aotscope::r2r {

// An assembly with no machine code of its own: plain IL, or a component of a composite image.
class IlImage final : public Image {
 public:
  IlImage(std::shared_ptr<const clr::Assembly> assembly, Environment environment);
  explicit IlImage(ImageFile component);

  void describe(Row& out) const override;
  BuildIds build_ids() const override;
  std::string_view module_name(uint32_t module) const override;
  void spell_name(const Method&, Text&) const override {}
  Definitions definitions() const override;
  void spell_definition(uint32_t token, Text& out) const override;
  Bytes bytes_from(Rva address) const override {
    return assembly_->pe().memory().try_from(address);
  }
  const SourceMap* source_map() const override { return &source_map_; }
  void list_extents(FileExtents& out) const override;

 private:
  IlImage(Identity identity, std::shared_ptr<const clr::Assembly> assembly,
          Environment environment);
  std::vector<Method> list_methods() const override { return {}; }

  std::shared_ptr<const clr::Assembly> assembly_;
  Environment environment_;
  std::optional<ImageFile> component_;
  IlSymbols symbols_;
  IlSourceMap source_map_;
};

}  // namespace aotscope::r2r
