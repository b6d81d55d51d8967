#include "coreclr/code_heaps.h"

#include <algorithm>

#include "clr/exception_clause.h"
#include "image/unwind_table.h"
#include "unwind/windows_unwind.h"

namespace aotscope::coreclr {
namespace {

// A small dump has only the pages of code that threads are in. Zeros are no epilog.
std::vector<uint8_t> code_or_zeros(const Memory& memory, ProcessAddress start, uint32_t size) {
  constexpr uint64_t page_size = 4096;
  std::vector<uint8_t> code(size);
  for (uint64_t offset = 0; offset < size;) {
    const Bytes piece = memory.piece_at(start + offset, size - offset).clipped(0, size - offset);
    std::ranges::copy(piece.span(), code.data() + offset);
    offset += piece.empty() ? page_size - (start.value + offset) % page_size : piece.size();
  }
  return code;
}

}  // namespace

CodeHeaps::CodeHeaps(const Instance& clr, const Assemblies& assemblies, const Names& names)
    : Image({.path = clr.process.path,
             .kind = "jit",
             .cpu = clr.process.cpu,
             .os = clr.process.os,
             .bytecode = Bytecode::il}),
      clr_(clr),
      assemblies_(assemblies),
      names_(names),
      source_map_(*this, [this](uint32_t module) { return assemblies_.symbols(module); }) {}

std::optional<Code> CodeHeaps::code_at(ProcessAddress address) const {
  constexpr Code stub{.stub = "runtime stub"};
  const std::optional<CodeRange> range = range_at(clr_, address);
  if (!range) return std::nullopt;
  if (range->module) {
    // No mapping leads to an image that was inflated from a bundle, or to any in some cores.
    // Opening its assembly makes its path known.
    assemblies_.metadata(assemblies_.index_of(range->module));
    if (const Image* image = clr_.modules.image_at(range->start)) {
      const std::optional<Method> method = image->method_at(Rva(address - range->start));
      if (!method) return std::nullopt;
      return Code{image, range->start, *method, true};
    }
    const std::optional<Body> body = precompiled_body(clr_, *range, address);
    return body ? code_of(*body, address) : std::nullopt;
  }
  if (!range->heap) return stub;
  const std::optional<ProcessAddress> block = block_before(clr_, range->heap, address);
  if (!block) return std::nullopt;
  const std::optional<Body> body = jit_body(clr_, *range, *block);
  return body ? code_of(*body, address) : stub;
}

std::optional<Code> CodeHeaps::code_of(const Body& body, ProcessAddress address) const {
  if (!address.within(body.start, body.size)) return std::nullopt;
  auto known = methods_.find(body.start);
  if (known == methods_.end()) {
    known = methods_.emplace(body.start, describe_body(body)).first;
    bodies_.push_back(body);
  }
  return Code{.image = this, .method = known->second, .managed = true};
}

Method CodeHeaps::describe_body(const Body& body) const {
  Method method{.address = Rva(body.start.value),
                .size = body.size,
                .id = static_cast<uint32_t>(bodies_.size())};
  try {
    const MethodInfo info(clr_, body.method);
    if (const std::optional<uint32_t> token = info.token()) {
      method.module = assemblies_.index_of(TypeInfo(clr_, info.owner()).module());
      method.token = token;
    }
  } catch (const Error&) {
    method.module = Assemblies::none;  // the walk can go on through a nameless frame
  }
  return method;
}

void CodeHeaps::spell_name(const Method& method, Text& out) const {
  const std::string& name = names_.of_method(body_of(method).method);
  if (name.empty()) spell_nameless(method, out);
  out << name;
}

std::string_view CodeHeaps::module_name(uint32_t module) const {
  return assemblies_.file_name(module);
}

Bytes CodeHeaps::bytes_from(Rva address) const {
  constexpr uint64_t wanted = 4096;
  return clr_.memory.piece_at(ProcessAddress(address.value), wanted);
}

// A small dump has the unwind data of only those parts that some frame is in.
void CodeHeaps::for_each_function(const Body& body,
                                  const std::function<void(const WindowsFunction&)>& visit) const {
  uint64_t end = 0;
  const auto visit_function = [&](const Function& function) {
    const uint64_t offset = function.start - body.start;
    if (offset < end || offset > body.size || function.size > body.size - offset) {
      throw_damaged("a part of the code at {:#x} lies outside it", body.start.value);
    }
    const std::vector<uint8_t> code = code_or_zeros(clr_.memory, function.start, function.size);
    end = offset + function.size;
    body.read_table(clr_, function.unwind, "unwind data", [&](Bytes unwind) {
      visit({.arch = cpu().arch,
             .unwind = unwind,
             .code = Bytes(code, "code"),
             .offset = static_cast<uint32_t>(offset),
             .bytes_from = [&](Rva at) { return bytes_from(at + body.base.value); }});
    });
  };
  uint32_t absent = 0;
  for (uint32_t i = 0; i < body.function_count; ++i) {
    try {
      visit_function(body.function(clr_, i));
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::damaged || ++absent == body.function_count) throw;
    }
  }
}

void CodeHeaps::layout(const Method& method, MethodLayout& out) const {
  out.parts.clear();
  out.epilogs.clear();
  for_each_function(body_of(method), [&](const WindowsFunction& function) {
    const auto kind = function.offset == 0 ? CodePart::Kind::main : CodePart::Kind::funclet;
    append_windows_layout(function, kind, out);
  });
}

// The unwind data of OSR code also undoes the frame of the tier 0 code that it took over.
bool CodeHeaps::unwind_table(const Method& method, UnwindTable& out) const {
  out.clear();
  for_each_function(body_of(method),
                    [&](const WindowsFunction& function) { append_windows_rules(function, out); });
  return true;
}

bool CodeHeaps::gc_map(const Method& method, GcMap& out) const {
  const Body& body = body_of(method);
  if (!body.gc_info) return false;
  body.read_table(clr_, body.gc_info, "GC info",
                  [&](Bytes info) { clr::decode_gc_info(info, gc_format_of(clr_), out); });
  return true;
}

// The count lies before the table, whose last field is as wide as a type handle.
void CodeHeaps::clauses(const Method& method, std::vector<Clause>& out) const {
  enum : uint64_t { header_size = 8, clause_size = 32, last_field = 24 };
  constexpr uint32_t type_is_loaded = 0x10000000;
  out.clear();
  const Body& body = body_of(method);
  if (!body.clauses) return;
  const uint32_t count = clr_.memory.u32(body.clauses - pointer_size);
  if (count > uint64_t{body.function_count} * body.function_count + body.size) {
    throw_damaged("the code at {:#x} has {} exception clauses", body.start.value, count);
  }
  Cursor cursor(clr_.memory.read(body.clauses + header_size, count * clause_size, "clauses"));
  while (!cursor.at_end()) {
    const Bytes bytes = cursor.take(clause_size);
    auto stored = bytes.read<clr::StoredClause>(0);
    stored.type_or_filter = bytes.u32(last_field);
    std::optional<Clause> clause = stored.decode();
    if (!clause) continue;
    if ((stored.flags & type_is_loaded) != 0) {
      clause->caught_type = names_.of_type(TypeHandle(bytes.u64(last_field)));
    } else if (clause->kind == Clause::Kind::typed_catch && method.token) {
      clause->caught_type = names_.of_token(method.module, stored.type_or_filter);
    }
    out.push_back(std::move(*clause));
  }
}

std::optional<clr::DebugInfo> CodeHeaps::debug_info(const Body& body) const {
  enum : uint8_t { has_patchpoints = 1, has_inline_tree = 2 };
  const Layout::CodeHeader& at = clr_.layout.code;
  const Memory& memory = clr_.memory;
  ProcessAddress next = body.debug_info;
  if (!next || memory.read_some(next, 1).empty()) return std::nullopt;
  if (at.debug_flags) {
    const uint8_t flags = memory.u8(next);
    next = next + 1;
    if ((flags & has_patchpoints) != 0) {
      next =
          next + at.patchpoint_locals + uint64_t{4} * memory.u32(next + at.patchpoint_local_count);
    }
    if ((flags & has_inline_tree) != 0) next = next + 4 + memory.u32(next);
  }
  std::optional<clr::DebugInfo> info;
  body.read_table(clr_, next, "debug info",
                  [&](Bytes bytes) { info.emplace(bytes, clr_.layout.r2r_version); });
  return info;
}

void CodeHeaps::bounds(const Method& method, std::vector<Bound>& out) const {
  out.clear();
  // Offsets into IL that only the runtime has seen would tell the user nothing.
  if (!method.token) return;
  if (const auto info = debug_info(body_of(method))) info->read_bounds(out);
}

void CodeHeaps::variables(const Method& method, std::vector<Variable>& out) const {
  out.clear();
  const clr::Metadata* metadata = assemblies_.metadata(method.module);
  const auto info = debug_info(body_of(method));
  if (!info || !method.token || metadata == nullptr) return;
  info->read_variables(cpu(), out);
  clr::name_variables(*metadata, *method.token, out);
  const IlSymbols* symbols = assemblies_.symbols(method.module);
  if (symbols == nullptr || std::ranges::count(out, Variable::Kind::local, &Variable::kind) == 0) {
    return;
  }
  std::vector<Bound> method_bounds;
  info->read_bounds(method_bounds);
  symbols->name_locals(*method.token, method_bounds, out);
}

}  // namespace aotscope::coreclr
