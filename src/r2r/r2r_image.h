#pragma once

#include <atomic>

#include "clr/debug_info.h"
#include "clr/native_format.h"
#include "container/pe_relocations.h"
#include "debuginfo/il_symbols.h"
#include "image/image.h"
#include "r2r/bodies.h"
#include "r2r/exception_table.h"

namespace aotscope::r2r {

// A plain or a composite ReadyToRun image.
class R2rImage final : public Image {
 public:
  explicit R2rImage(ImageFile file);

  void describe(Row& out) const override;
  BuildIds build_ids() const override;

  size_t method_count() const override { return entries().count(); }
  std::optional<Method> method_at(Rva address) const override;
  void spell_name(const Method& method, Text& out) const override;
  std::string_view module_name(uint32_t module) const override;
  Definitions definitions() const override;
  void spell_definition(uint32_t token, Text& out) const override;

  Bytes bytes_from(Rva address) const override { return file_.memory().try_from(address); }
  void layout(const Method& method, MethodLayout& out) const override;
  void clauses(const Method& method, std::vector<Clause>& out) const override;
  void bounds(const Method& method, std::vector<Bound>& out) const override;
  void variables(const Method& method, std::vector<Variable>& out) const override;
  void unnamed_variables(const Method& method, std::vector<Variable>& out) const override;
  bool gc_map(const Method& method, GcMap& out) const override;
  bool unwind_table(const Method& method, UnwindTable& out) const override;
  const SourceMap* source_map() const override { return &source_map_; }

  Target target_at(Rva address) const override;
  std::optional<Rva> relocation_target(Rva field) const override;

  void list_extents(FileExtents& out) const override;
  std::vector<Table> tables() const override;
  void check_tables(const FaultSink& report) const override;

  // The decoded tables, each made on first use.
  const ImageFile& file() const { return file_; }
  const Modules& modules() const { return modules_; }
  const RuntimeFunctions& functions() const;
  const Imports& imports() const;
  const EntryPoints& entries() const;
  const ExceptionTable& exceptions() const;
  // Only of a PE file.
  const PeRelocations& relocations() const;
  Bytes fixups_of(const Method& method) const;

 private:
  std::vector<Method> list_methods() const override { return bodies().list(); }
  Bodies bodies() const { return {file_, functions(), entries()}; }
  const std::vector<FunctionPart>& parts_of(const Method& method) const;
  std::optional<clr::DebugInfo> debug_info(const Method& method) const;
  Target method_target(Rva address) const;

  ImageFile file_;
  Modules modules_;
  IlSourceMap source_map_;
  Lazy<RuntimeFunctions> functions_;
  Lazy<Imports> imports_;
  Lazy<EntryPoints> entries_;
  Lazy<ExceptionTable> exceptions_;
  Lazy<clr::NativeArray> debug_infos_;
  Lazy<PeRelocations> relocations_;
  Lazy<bool> functions_are_sorted_;
  Lazy<NameCache> method_names_;
  mutable std::atomic<uint32_t> searches_ = 0;
};

}  // namespace aotscope::r2r
