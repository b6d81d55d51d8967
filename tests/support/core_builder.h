#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isa/cpu.h"

namespace aotscope::test {

// Little-endian words, one after another.
std::string words(const std::vector<uint64_t>& values);

// Writes an ELF core as Linux does.
class CoreBuilder {
 public:
  explicit CoreBuilder(Arch arch = Arch::x64) : arch_(arch) {}

  CoreBuilder& thread(uint32_t id, uint64_t ip, uint64_t sp, uint64_t fp = 0, uint16_t signal = 0);
  CoreBuilder& fault_address(uint32_t signal, uint64_t address);
  CoreBuilder& memory(uint64_t address, std::string bytes);
  CoreBuilder& file(uint64_t address, uint64_t size, uint64_t offset, std::string_view path);
  CoreBuilder& note(uint32_t type, std::string_view data);

  std::string build() const;

 private:
  Arch arch_;
  std::string notes_;
  std::vector<std::pair<uint64_t, std::string>> segments_;
  std::vector<uint64_t> file_entries_;
  std::string file_names_;
};

}  // namespace aotscope::test
