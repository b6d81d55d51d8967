#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "container/bundle.h"
#include "image/image.h"
#include "image/resolver.h"

namespace aotscope {

// A single-file program: a list of images, which find each other inside it before looking outside.
class BundleImage final : public Image,
                          public std::enable_shared_from_this<BundleImage>,
                          private Resolver {
 public:
  BundleImage(Bundle bundle, Environment environment);

  void describe(Row& out) const override;
  size_t method_count() const override;
  std::vector<std::shared_ptr<const Image>> members() const override;
  // Throws if there is no such entry.
  std::shared_ptr<const Image> member(std::string_view path) const;

  void spell_name(const Method&, Text&) const override {}
  Bytes bytes_from(Rva) const override { return {}; }
  void list_extents(FileExtents& out) const override;
  std::vector<Table> tables() const override;

 private:
  struct Slot {
    Lazy<Input> input;
    Lazy<std::shared_ptr<const Image>> image;
  };

  std::vector<Method> list_methods() const override { return {}; }
  std::optional<Input> find(const FileRequest& request) override;
  std::optional<Input> find_source(const SourceRequest& request) override;

  const Input& input_of(size_t entry) const;
  // Null if the entry holds no managed code.
  std::shared_ptr<const Image> image_of(size_t entry) const;

  Bundle bundle_;
  Environment outside_;
  Environment inside_;
  std::vector<Slot> slots_;
  std::unordered_multimap<std::string_view, size_t> by_file_name_;
};

}  // namespace aotscope
