#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "image/image.h"
#include "open/file_finder.h"

namespace aotscope::test {

// An image opened as the command line would, with the messages that it gave.
class OpenImage {
 public:
  explicit OpenImage(const std::string& path, SearchOptions search = {});

  const Image& operator*() const { return *image_; }
  const Image* operator->() const { return image_.get(); }

  // The first method whose name holds `part`. Throws if there is none.
  Method method(std::string_view part) const;

  std::vector<std::string> messages;
  Diagnostics diagnostics;

 private:
  FileFinder finder_;
  std::shared_ptr<const Image> image_;
};

}  // namespace aotscope::test
