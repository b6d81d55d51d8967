#pragma once

#include <memory>

#include "base/input.h"
#include "debuginfo/native_symbols.h"
#include "image/image.h"
#include "nativeaot/data_names.h"
#include "nativeaot/demangler.h"
#include "nativeaot/fragments.h"
#include "nativeaot/line_map.h"
#include "nativeaot/method_names.h"

namespace aotscope::nativeaot {

// A Method's id is the address of its MethodRecord.
class NativeAotImage final : public Image {
 public:
  // Null if the executable is not a NativeAOT one. `input` keeps its bytes alive.
  static std::shared_ptr<const NativeAotImage> open(const Input& input,
                                                    Executable::Container container,
                                                    Environment environment);
  NativeAotImage(const Input& input, std::unique_ptr<Executable> executable,
                 std::unique_ptr<Module> module, Environment environment);

  const Module& module() const { return *module_; }
  const Types& types() const { return types_; }

  void describe(Row& out) const override;
  BuildIds build_ids() const override;
  const ElfFile* elf_file() const override { return executable_->as<ElfFile>(); }
  std::optional<Method> method_at(Rva address) const override;
  void spell_name(const Method& method, Text& out) const override;
  Bytes bytes_from(Rva address) const override;
  void layout(const Method& method, MethodLayout& out) const override;
  void clauses(const Method& method, std::vector<Clause>& out) const override;
  bool gc_map(const Method& method, GcMap& out) const override;
  bool unwind_table(const Method& method, UnwindTable& out) const override;
  const SourceMap* source_map() const override { return &lines_; }
  Target target_at(Rva address) const override;
  void list_extents(FileExtents& out) const override;
  std::vector<Table> tables() const override;
  void check_tables(const FaultSink& report) const override;

 private:
  std::vector<Method> list_methods() const override;
  std::optional<Method> method_of(const Fragment& fragment) const;
  template <typename Visit>
  void for_each_fragment(const Method& method, Visit visit) const;

  bool spell_known_name(Rva address, Text& out) const;
  std::string_view symbol_at(Rva address) const;
  const Demangler& demangler() const;
  const DataNames& data_names() const;

  Input input_;
  Environment environment_;
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<Module> module_;
  FragmentTable fragments_;
  Metadata metadata_;
  Types types_;
  MethodNames method_names_;
  NativeSymbols symbols_;
  LineMap lines_;
  Lazy<Demangler> demangler_;
  Lazy<std::unique_ptr<DataNames>> data_names_;
  Lazy<std::unique_ptr<NameCache>> target_names_;
};

}  // namespace aotscope::nativeaot
