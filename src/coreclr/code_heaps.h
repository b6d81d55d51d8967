#pragma once

#include <map>
#include <vector>

#include "clr/debug_info.h"
#include "coreclr/body.h"
#include "coreclr/names.h"
#include "image/image.h"

namespace aotscope {
struct WindowsFunction;
}

namespace aotscope::coreclr {

// The managed code that no file describes, as one Image whose addresses are the process's: what the
// JIT made, and ReadyToRun code whose file is missing. It knows the methods that it was asked for.
// Like its Runtime, it is for one thread at a time.
class CodeHeaps final : public Image, public CodeSource {
 public:
  CodeHeaps(const Instance& clr, const Assemblies& assemblies, const Names& names);

  std::optional<Code> code_at(ProcessAddress address) const override;
  const Body& body_of(const Method& method) const { return bodies_.at(method.id); }

  void describe(Row&) const override {}
  void spell_name(const Method& method, Text& out) const override;
  std::string_view module_name(uint32_t module) const override;
  Bytes bytes_from(Rva address) const override;
  void layout(const Method& method, MethodLayout& out) const override;
  void clauses(const Method& method, std::vector<Clause>& out) const override;
  void bounds(const Method& method, std::vector<Bound>& out) const override;
  void variables(const Method& method, std::vector<Variable>& out) const override;
  bool gc_map(const Method& method, GcMap& out) const override;
  bool unwind_table(const Method& method, UnwindTable& out) const override;
  const SourceMap* source_map() const override { return &source_map_; }

 private:
  std::vector<Method> list_methods() const override { return {}; }
  std::optional<Code> code_of(const Body& body, ProcessAddress address) const;
  Method describe_body(const Body& body) const;
  void for_each_function(const Body& body,
                         const std::function<void(const WindowsFunction&)>& visit) const;
  std::optional<clr::DebugInfo> debug_info(const Body& body) const;

  const Instance& clr_;
  const Assemblies& assemblies_;
  const Names& names_;
  IlSourceMap source_map_;
  mutable std::vector<Body> bodies_;  // by Method::id
  mutable std::map<ProcessAddress, Method> methods_;
};

}  // namespace aotscope::coreclr
