#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "image/extents.h"

namespace aotscope {

// Gives each byte of a file to exactly one extent.
class FileShares {
 public:
  // The file itself, or an image inside it.
  struct Holder {
    const Image* image = nullptr;
    std::vector<std::string> namespaces;
    std::function<std::string_view(const Method&)> assembly_of;
  };
  struct Share {
    const Extent* extent = nullptr;
    uint64_t bytes = 0;  // never 0
    uint32_t holder = 0;
  };

  FileShares(const Image& image, Diagnostics& diagnostics);

  uint64_t file_size() const { return file_.size(); }
  // The file itself is the last.
  const std::vector<Holder>& holders() const { return holders_; }
  // They add up to the file's size.
  const std::vector<Share>& shares() const { return shares_; }

 private:
  struct Start {
    uint64_t offset;
    uint32_t extent;
  };

  void collect(const Image& image, FileExtents listed, Diagnostics& diagnostics);
  void close_open_ends(const std::vector<Start>& starts);
  void divide(const std::vector<Start>& starts);

  Bytes file_;
  std::vector<Holder> holders_;
  std::vector<std::shared_ptr<const Image>> members_;
  std::vector<Extent> extents_;
  std::vector<Share> shares_;
};

}  // namespace aotscope
