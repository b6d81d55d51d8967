#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

// Source Link is a JSON document in a PDB that maps recorded paths to URLs:
//
//   {"documents": {"/_/*": "https://example.com/repo/1a2b3c/*"}}
//
// A path that ends in * is a prefix, and the rest of a file's path replaces the URL's *. Letter
// case is ignored, and the longest match wins.

namespace aotscope {

class SourceLink {
 public:
  // Empty or malformed JSON maps nothing.
  explicit SourceLink(Bytes json);

  // Empty if no rule matches.
  std::string url_of(std::string_view path) const;

 private:
  struct Rule {
    std::string path;
    std::string url;
    bool is_prefix = false;
  };

  std::vector<Rule> rules_;  // the longest path first
};

}  // namespace aotscope
