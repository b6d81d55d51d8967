#pragma once

#include <atomic>
#include <memory>

#include "art/bss_slots.h"
#include "art/dex_set.h"
#include "art/java_source.h"
#include "art/open.h"
#include "art/places.h"
#include "art/stubs.h"
#include "art/thread_fields.h"
#include "image/image.h"

namespace aotscope::art {

// A Method's `module` is its dex file and its `token` its index there, if that file was found. Its
// `id` is 0, or for a stub one more than its index among those.
class OatImage final : public Image, public DexHolder {
 public:
  // `oat` is a view of `elf`, which is one of `input`.
  OatImage(Identity identity, Input input, std::unique_ptr<const ElfFile> elf, OatFile oat,
           Environment environment);

  void describe(Row& out) const override;
  BuildIds build_ids() const override;
  const ElfFile* elf_file() const override { return elf_.get(); }
  std::optional<Method> method_at(Rva address) const override;
  void spell_name(const Method& method, Text& out) const override;
  std::string_view module_name(uint32_t module) const override;
  Bytes bytes_from(Rva address) const override { return elf_->memory().try_from(address); }

  void clauses(const Method& method, std::vector<Clause>& out) const override;
  void bounds(const Method& method, std::vector<Bound>& out) const override;
  bool gc_map(const Method& method, GcMap& out) const override;
  bool unwind_table(const Method& method, UnwindTable& out) const override;
  const SourceMap* source_map() const override { return &source_; }

  Target target_at(Rva address) const override;
  Target callee_at(const Method& method, uint32_t return_offset) const override;
  Target thread_field(uint32_t offset) const override { return thread_fields().at(offset); }
  void list_extents(FileExtents& out) const override;
  std::vector<Table> tables() const override;
  void check_tables(const FaultSink& report) const override;

  uint32_t dex_count() const override { return static_cast<uint32_t>(oat_.records().size()); }
  const dex::DexFile* dex_at(uint32_t index) const override;
  bool may_be_quickened() const override { return dex_files_.may_be_quickened(); }

  const OatFile& oat() const { return oat_; }
  const DexSet& dex_files() const { return dex_files_; }
  const Environment& environment() const { return environment_; }
  const BssSlots& bss_slots() const;
  // Calls visit(dex file, class index, class). Reports a damaged class, and goes on.
  void for_each_class(const std::function<void(uint32_t, uint32_t, const OatClass&)>& visit) const;
  // Lasts until this thread asks about another method, or for the values.
  const Places& places_of(const Method& method, bool with_values = false) const;
  // Unlike its address, never that of an earlier image.
  uint64_t serial_number() const { return serial_number_; }

 private:
  // A place in the class tables.
  struct Entry {
    uint32_t code_offset;
    uint32_t class_index;
    uint32_t position;
    uint16_t dex_file;
    bool is_certain;
  };
  struct Contents {
    std::vector<Method> methods;  // without the stubs
    std::vector<Stub> stubs;
  };

  const std::vector<Entry>& entries() const;
  std::optional<Method> method_of(const Entry& entry) const;
  const Contents& contents() const;
  // Null if the CPU has no thunks, or the table is damaged.
  const SymbolTable* thunk_symbols() const;
  std::vector<Method> list_methods() const override;
  CompiledMethod compiled(const Method& method) const;
  Target data_at(Rva address) const;
  const ThreadFields& thread_fields() const;
  // Null, after a report, if it is damaged.
  const SymbolTable* symbols() const;
  template <typename Step>
  bool attempt(Step step) const {
    return environment_.diagnostics.attempt(input_.path, step);
  }

  Input input_;
  std::unique_ptr<const ElfFile> elf_;
  OatFile oat_;
  Environment environment_;
  DexSet dex_files_;
  JavaSource source_;
  uint64_t serial_number_;
  mutable std::atomic<unsigned> searches_ = 0;
  Lazy<std::vector<Entry>> entries_;
  Lazy<Contents> contents_;
  Lazy<ThreadFields> thread_fields_;
  Lazy<std::optional<SymbolTable>> symbols_;
  Lazy<BssSlots> bss_slots_;
  Lazy<bool> is_native_debuggable_;
  Lazy<bool> is_boot_image_;
};

// Adds what a dex file's header says.
void describe_dex(const dex::DexFile& file, Row& out);

}  // namespace aotscope::art
