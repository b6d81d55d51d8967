#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "image/method_tables.h"
#include "nativeaot/module.h"
#include "unwind/unwind_index.h"

// No table lists a program's methods, but its unwind data does. A method is a body and the funclets
// after it, and each of those fragments has an entry in the platform's own unwind table, which also
// leads to the fragment's MethodRecord: in ELF and Mach-O files as C++'s exception tables would be
// found, and in PE files by following the unwind codes.

namespace aotscope::nativeaot {

struct Fragment : UnwindEntry {
  Rva record;  // 0 if the entry is damaged
};

// The managed entries of a program's unwind table. Making one reads nothing.
class FragmentTable {
 public:
  // `module` must outlive this.
  explicit FragmentTable(const Module& module)
      : module_(module), executable_(module.executable()) {}

  // Nearly or wholly in order of address.
  void for_each(const std::function<void(const Fragment&)>& visit) const;
  std::optional<Fragment> find(Rva address) const;
  // The fragment that should be a funclet's body.
  std::optional<Fragment> body_of(const Fragment& funclet) const;

  // `offset` is the fragment's within its method.
  void append_layout(const Fragment& fragment, uint32_t offset, MethodLayout& out) const;
  void append_rules(const Fragment& fragment, uint32_t offset, UnwindTable& out) const {
    index().append_rules(fragment, offset, out);
  }

 private:
  const UnwindIndex& index() const;
  std::optional<Fragment> if_managed(const UnwindEntry& entry) const;
  Rva record_of(const UnwindEntry& entry) const;
  Region find_managed_pe_code() const;
  size_t count_method_entries(std::span<const UnwindEntry> entries) const;

  const Module& module_;
  const Executable& executable_;
  Lazy<std::unique_ptr<UnwindIndex>> index_;
  Lazy<std::optional<Region>> managed_code_;
};

}  // namespace aotscope::nativeaot
