#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics.h"
#include "image/image.h"

namespace aotscope {

enum class Change : uint8_t { added, removed, changed };

inline constexpr std::string_view change_names[] = {"added", "removed", "changed"};

// A method in one of the two builds. Both are null if that build lacks it.
struct MethodVersion {
  const Image* image = nullptr;
  const Method* method = nullptr;

  uint32_t size() const { return method != nullptr ? method->code_length() : 0; }
};

struct MethodChange {
  std::string name;
  Change change = Change::changed;
  MethodVersion before;
  MethodVersion after;

  int64_t growth() const { return int64_t{after.size()} - before.size(); }
};

// One file in two builds.
struct FileDiff {
  std::string name;
  uint64_t old_size = 0;  // 0 if that build lacks the file
  uint64_t new_size = 0;
  uint64_t old_code_size = 0;
  uint64_t new_code_size = 0;
  size_t unchanged = 0;
  std::string why_by_size;  // set if the code could not be compared, as in "x64 and arm64"
  std::vector<MethodChange> changes;                 // by how far the size moved, then by name
  std::vector<std::shared_ptr<const Image>> images;  // what the changes point into
};

struct DiffOptions {
  std::span<const std::string> selectors;  // none choose every method
  unsigned jobs = 1;
  // Called now and then, from any thread but one at a time. May be empty.
  std::function<void(size_t done, size_t total)> progress;
};

// Either image may be null.
FileDiff diff_images(std::string name, const std::shared_ptr<const Image>& before,
                     const std::shared_ptr<const Image>& after, const DiffOptions& options,
                     Diagnostics& diagnostics);

// A line of the two listings of a method, with names and labels in place of addresses.
struct DiffLine {
  enum class Side : uint8_t { both, before, after };

  Side side = Side::both;
  std::string text;  // untrusted
  Rva old_address;   // 0 where that side lacks the line
  Rva new_address;
};

// Every line of both, in order. In each run of differences the old lines come first.
std::vector<DiffLine> diff_listings(const MethodChange& change, Diagnostics& diagnostics);

}  // namespace aotscope
