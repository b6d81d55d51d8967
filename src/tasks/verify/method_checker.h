#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/error.h"
#include "image/gc_map.h"
#include "image/unwind_table.h"
#include "isa/decoder.h"
#include "tasks/listing.h"
#include "tasks/verify/frame_check.h"
#include "tasks/verify/verify.h"

namespace aotscope {

// Checks methods through the Image model alone. One thread's buffers are kept here.
class MethodChecker {
 public:
  void check(const Image& image, const Method& method, std::vector<Fault>& faults);
  // Call it before the last image is closed.
  void forget_image() { lister_.reset(); }

 private:
  // What is known of a code offset.
  enum Mark : uint8_t { boundary = 1, after_call = 2, literal = 4 };

  void report(std::string_view rule, uint32_t offset, std::string message);
  bool has(uint32_t offset, Mark what) const {
    return offset < marks_.size() && (marks_[offset] & what) != 0;
  }
  void require_boundary(std::string_view rule, uint32_t offset, std::string_view what);
  void require_range(std::string_view rule, OffsetRange range, std::string_view what);

  Decoder& decoder();
  void mark_inline_data();
  void decode_part(const CodePart& part);
  void mark(uint32_t offset, uint32_t size, Mark what);
  bool check_parts();
  void check_layout();
  void check_gc_map();
  void check_bounds();
  void check_variables();
  void check_clauses();
  void check_unwind_rules();

  const Image* image_ = nullptr;
  const Method* method_ = nullptr;
  std::vector<Fault>* faults_ = nullptr;
  size_t first_fault_ = 0;  // of this method

  std::array<std::unique_ptr<Decoder>, 5> decoders_;  // by InstructionSet
  Diagnostics unused_diagnostics_;                    // bare listings read no tables
  std::unique_ptr<Lister> lister_;
  std::vector<PlacedInstruction> instructions_;
  std::vector<uint8_t> marks_;  // for each offset, and for the end
  MethodLayout layout_;
  GcMap gc_map_;
  UnwindTable unwind_;
  std::vector<Bound> bounds_;
  std::vector<Variable> variables_;
  std::vector<Clause> clauses_;
};

}  // namespace aotscope
