#pragma once

#include <cstdint>
#include <optional>

#include "r2r/image_file.h"

// The runtime functions are the image's own address index: a row, sorted by address, for each main
// body, funclet and cold part. A method's funclets follow its main body. The cold parts of all
// methods come last, and the hot/cold map pairs each method with the first of its cold rows.

namespace aotscope::r2r {

class RuntimeFunctions {
 public:
  struct Range {
    uint32_t first = 0;
    uint32_t end = 0;
  };

  explicit RuntimeFunctions(const ImageFile& file);

  uint32_t size() const { return size_; }
  uint32_t hot_count() const { return hot_count_; }

  Rva start(uint32_t function) const { return file_.code_address(rows_.u32(row_at(function))); }
  Rva unwind_data(uint32_t function) const {
    return Rva(rows_.u32(row_at(function) + row_size_ - 4));
  }
  uint32_t length(uint32_t function) const;
  // Only a main body has any.
  Bytes gc_info(uint32_t function) const;

  bool is_sorted() const;
  // The last function that starts at or before `address`.
  std::optional<uint32_t> last_from(Rva address) const;
  // The cold functions of the method whose main body is `hot`. Empty if it is not split.
  Range cold_part_of(uint32_t hot) const;
  uint32_t main_body_of_cold(uint32_t cold) const;

 private:
  struct HotColdPair {
    uint32_t cold;
    uint32_t hot;
  };

  uint64_t row_at(uint32_t function) const { return uint64_t{function} * row_size_; }
  Bytes unwind_bytes(uint32_t function) const;
  HotColdPair pair(uint32_t index) const {
    return hot_cold_.read<HotColdPair>(uint64_t{index} * sizeof(HotColdPair));
  }
  uint32_t pair_count() const {
    return static_cast<uint32_t>(hot_cold_.size() / sizeof(HotColdPair));
  }

  const ImageFile& file_;
  clr::GcInfoFormat gc_format_;
  Bytes rows_;
  Bytes hot_cold_;
  uint32_t row_size_;
  uint32_t size_;
  uint32_t hot_count_;
};

}  // namespace aotscope::r2r
