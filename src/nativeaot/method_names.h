#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nativeaot/fragments.h"
#include "nativeaot/types.h"

// Two tables name methods, and the runtime's own stack traces use both. The invoke map has those
// that reflection can call. The stack trace map has the others that a programmer wrote, in no
// order, each entry as a change to the one before.

namespace aotscope::nativeaot {

// The arguments must outlive this.
class MethodNames {
 public:
  struct Traced {
    Rva address;
    Handle owner;  // nil if the entry only hides the method from traces
    uint32_t name = 0;
    uint32_t signature = 0;
    uint32_t generic_names = 0;
  };

  MethodNames(const Module& module, const Metadata& metadata, const Types& types,
              const FragmentTable& fragments)
      : module_(module), metadata_(metadata), types_(types), fragments_(fragments) {}

  // The method that starts at `address`, if either table has it.
  std::optional<MethodName> find(Rva address) const;
  // The stack trace map, by address.
  std::span<const Traced> traced() const;
  // The types that it names, some more than once.
  std::vector<Handle> traced_owners() const;

 private:
  struct Reflected {
    Rva address;
    Rva owner;
    uint32_t method = 0;
  };

  template <typename Visit>
  void for_each_traced(Visit visit) const;
  std::optional<Traced> find_traced(Rva address) const;
  std::span<const Reflected> reflected() const;
  Rva behind_stub(Rva entry_point) const;

  const Module& module_;
  const Metadata& metadata_;
  const Types& types_;
  const FragmentTable& fragments_;
  mutable std::atomic<unsigned> scans_ = 0;
  Lazy<std::vector<Traced>> traced_;
  Lazy<std::vector<Reflected>> reflected_;
};

}  // namespace aotscope::nativeaot
