#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "image/image.h"

// Compiled code keeps ART's Thread object in a register, and reaches the runtime through the table
// of entrypoints inside it. No file records the layout, which moves with nearly every version.

namespace aotscope::art {

Register thread_register(Arch arch);

class ThreadFields {
 public:
  // Of a released OAT version. Throws for another.
  static ThreadFields of_version(unsigned version, unsigned pointer_size);
  // From lines of pointer size, offset and name, or of the last two. Throws at any other line.
  static ThreadFields parse(std::string_view table, unsigned pointer_size);

  Target at(uint32_t offset) const;

 private:
  void set(uint32_t offset, std::string_view name);

  std::string names_;              // each ends with a zero
  std::vector<uint32_t> name_at_;  // by offset: one more than where the name starts, or 0
};

}  // namespace aotscope::art
