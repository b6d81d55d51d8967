#pragma once

#include <cstdint>
#include <string_view>

// The names of what an image asks of the runtime by number. Each is empty for an unknown number.

namespace aotscope::r2r {

std::string_view helper_name(uint32_t helper);
std::string_view instruction_set_name(uint32_t instruction_set);

}  // namespace aotscope::r2r
