#include "art/version.h"

#include <algorithm>
#include <span>

#include "base/address.h"

namespace aotscope::art {
namespace {

using enum CodeFormat;

constexpr Version versions[] = {
    {64, "6", byte_fields, 0, 28, 2},          {79, "7.0", bit_fields, 0, 20, 3},
    {88, "7.1", bit_fields, 0, 20, 3},         {124, "8.0", shared_masks, 0, 20, 2},
    {131, "8.1", shared_masks, 1, 20, 2},      {138, "9", shared_masks, 3, 20, 1},
    {170, "10", bit_tables, 3, 20, 1},         {183, "11", flagged_tables, 3, 20, 1},
    {195, "12", sized_tables, 5, 16, 1},       {199, "12L", sized_tables, 5, 16, 1},
    {225, "13", sized_tables, 5, 16, 1},       {230, "14", sized_tables, 5, 16, 1},
    {239, "14 QPR2", sized_tables, 5, 16, 1},  {241, "14 QPR3", sized_tables, 6, 16, 1},
    {244, "15", sized_tables, 6, 16, 1},       {247, "15 QPR1", sized_tables, 6, 16, 1},
    {252, "15 or 16", sized_tables, 6, 16, 1}, {254, "15 QPR2", sized_tables, 6, 16, 1},
    {259, "16", sized_tables, 6, 16, 1},       {265, "16", sized_tables, 6, 16, 1},
};

// As numbered from 138 on.
constexpr std::string_view status_names[] = {"not_ready",
                                             "retired",
                                             "error_resolved",
                                             "error_unresolved",
                                             "indexed",
                                             "loaded",
                                             "resolving",
                                             "resolved",
                                             "verifying",
                                             "retry_verification_at_runtime",
                                             "verified_needs_access_checks",
                                             "verified",
                                             "superclass_validated",
                                             "initializing",
                                             "initialized",
                                             "visibly_initialized"};

}  // namespace

uint32_t Version::entry_point_offset(unsigned pointer_size) const {
  return static_cast<uint32_t>(align_up(method_fields, pointer_size)) +
         method_pointers * pointer_size;
}

std::string_view Version::class_status_name(int16_t status) const {
  int index = status;
  if (number < 138) {
    // The failures were negative, and one success was added in 131.
    constexpr int verified = 8;
    if (status < 0 && number < 124) return status == -1 ? "error" : "retired";
    if (status != 0) index += status < 0 ? 4 : status > verified && number < 131 ? 4 : 3;
  }
  if (index == 10 && number < 183) return "verifying_at_runtime";
  return index >= 0 && index < std::ssize(status_names) ? status_names[index] : "unknown";
}

std::vector<const Version*> versions_near(unsigned number) {
  const Version* above = std::ranges::lower_bound(versions, number, {}, &Version::number);
  if (above == std::end(versions)) return {above - 1};
  if (above->number == number || above == std::begin(versions)) return {above};
  const Version* below = above - 1;
  if (number - below->number <= above->number - number) return {below, above};
  return {above, below};
}

}  // namespace aotscope::art
