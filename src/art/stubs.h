#pragma once

#include <span>
#include <string>
#include <vector>

#include "art/oat_file.h"
#include "art/thread_fields.h"
#include "base/lazy.h"

namespace aotscope::art {

// The function symbols of .symtab or, in a stripped file, of .gnu_debugdata.
class SymbolTable {
 public:
  struct Symbol {
    Rva address;  // with the Thumb bit
    uint32_t size;
    std::string_view name;
  };

  explicit SymbolTable(const OatFile& oat);

  std::span<const Symbol> symbols() const { return symbols_; }
  // Without a return type. Empty if there is none.
  std::string_view method_name(Rva address) const;

 private:
  uint64_t address_mask_;
  std::vector<uint8_t> inflated_;
  std::vector<Symbol> symbols_;  // by address
};

// Code that belongs to no Java method: a trampoline of the boot image, or a thunk that the linker
// put between methods.
struct Stub {
  Rva address;
  uint32_t size = 0;
  bool a32 = false;
  std::string name;
  std::string_view entrypoint;  // if all that it does is to jump to one
};

// `methods` is sorted by address. The header lists the trampolines.
std::vector<Stub> find_trampolines(const OatFile& oat, std::span<const Method> methods);
// Only symbols say where thunks are.
void add_thunks(const OatFile& oat, std::span<const Method> methods, const SymbolTable& symbols,
                const ThreadFields& thread, std::vector<Stub>& out);

}  // namespace aotscope::art
