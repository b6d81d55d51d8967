#pragma once

#include <optional>
#include <vector>

#include "image/method.h"
#include "r2r/entry_points.h"
#include "r2r/unwind_info.h"

namespace aotscope::r2r {

// Joins runtime functions into methods. A Method's id is its entry point's.
class Bodies {
 public:
  Bodies(const ImageFile& file, const RuntimeFunctions& functions, const EntryPoints& entries)
      : file_(file), functions_(functions), entries_(entries) {}

  // A function that no entry point leads to and no method covers is listed too, without a token.
  std::vector<Method> list() const;
  // Searches the runtime functions, and lists nothing.
  std::optional<Method> find(Rva address) const;

  // Replaces `out` with the method's runtime functions, by offset.
  void parts_of(const Method& method, std::vector<FunctionPart>& out) const;

 private:
  bool has_entry(uint32_t function) const {
    return entries_[function].kind != EntryPoint::Kind::none;
  }
  uint32_t end_of_funclets(uint32_t main_body) const;
  uint32_t span_of(RuntimeFunctions::Range range) const;
  Method make(uint32_t id, uint32_t end) const;

  const ImageFile& file_;
  const RuntimeFunctions& functions_;
  const EntryPoints& entries_;
};

}  // namespace aotscope::r2r
