#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "image/method_tables.h"
#include "nativeaot/module.h"

// No table lists a program's methods, but its unwind data does. A method is a body and the funclets
// after it, and each of those fragments has an entry in the platform's own unwind table, which also
// leads to the fragment's MethodRecord.

namespace aotscope {
struct UnwindTable;
}

namespace aotscope::nativeaot {

struct Fragment {
  Rva start;
  uint64_t size = 0;  // in a Mach-O file, perhaps with the padding that follows
  Rva record;
  uint64_t entry = 0;  // the table's own handle for it
};

// The managed entries of an unwind table. Making one reads nothing.
class FragmentTable {
 public:
  virtual ~FragmentTable() = default;

  // Nearly or wholly in order of address.
  virtual void for_each(const std::function<void(const Fragment&)>& visit) const = 0;
  virtual std::optional<Fragment> find(Rva address) const = 0;
  // The fragment that should be a funclet's body.
  virtual std::optional<Fragment> body_of(const Fragment& funclet) const;

  // `offset` is the fragment's within its method.
  virtual void append_layout(const Fragment& fragment, uint32_t offset, MethodLayout& out) const;
  virtual void append_rules(const Fragment& fragment, uint32_t offset, UnwindTable& out) const = 0;

 protected:
  explicit FragmentTable(const Module& module) : module_(module) {}

  // For ELF and Mach-O, where a record stands in the place of C++'s exception tables.
  bool is_managed(Rva start, Rva record) const;

  const Module& module_;

 private:
  std::optional<Region> code_ = module_.executable().section("__managedcode");
};

// `module` must outlive the table.
std::unique_ptr<FragmentTable> make_elf_fragments(const Module& module, const ElfFile& file);
std::unique_ptr<FragmentTable> make_macho_fragments(const Module& module, const MachOFile& file);
std::unique_ptr<FragmentTable> make_pe_fragments(const Module& module, const PeFile& file);

}  // namespace aotscope::nativeaot
