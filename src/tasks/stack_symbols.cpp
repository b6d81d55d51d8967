#include "tasks/stack_symbols.h"

#include "image/image.h"
#include "tasks/stack_roots.h"

namespace aotscope {
namespace {

std::optional<uint32_t> il_offset_at(const CodeSite& site) {
  std::vector<Bound> bounds;
  site.image()->bounds(site.code->method, bounds);
  const Bound* bound = bound_at(bounds, site.instruction_offset());
  if (bound == nullptr || bound->kind != Bound::Kind::mapped) return std::nullopt;
  return bound->bytecode_offset;
}

void find_source(const CodeSite& site, FrameSymbol& out) {
  const SourceMap* sources = site.image()->source_map();
  if (sources == nullptr) return;
  const Method& method = site.code->method;
  if (out.token && out.il_offset) {
    out.span = sources->span_of(method.module, *out.token, *out.il_offset);
  } else {
    std::vector<SourceRow> rows;
    sources->rows(method, rows);
    out.span = span_at(rows, site.instruction_offset());
  }
  if (sources->has_inlined_frames())
    sources->inlined_at(method, site.instruction_offset(), out.inlined);
}

void describe_method(const Debuggee& debuggee, const CodeSite& site, FrameSymbol& out) {
  const auto attempt = [&](auto step) { attempt_in_dump(debuggee, step); };
  const Image& image = *site.image();
  const Method& method = site.code->method;
  out.offset = site.offset;
  attempt([&] { out.name = image.name_of(method); });
  if (site.is_managed()) {
    out.token = method.token;
    attempt([&] { out.module = image.module_name(method.module); });
    attempt([&] { out.il_offset = il_offset_at(site); });
    attempt([&] { out.funclet = funclet_kind(site, part_at(site)); });
    if (debuggee.runtime() != nullptr) {
      attempt([&] { out.code_version = debuggee.runtime()->code_version(*site.code); });
    }
  }
  attempt([&] { find_source(site, out); });
}

}  // namespace

void NativeLinesReader::read_ahead(const CodeSite& site) {
  constexpr size_t most_threads = 4;
  // While a process is stopped, no thread of ours may be left to take a signal.
  if (debuggee_.live() != nullptr || debuggee_.process().os == Os::windows) return;
  if (site.image() == nullptr || readers_.size() == most_threads || readers_.contains(site.image()))
    return;
  // Any error comes again when the site is described.
  readers_[site.image()] = std::async(std::launch::async, [&site] {
    FrameSymbol unused;
    find_source(site, unused);
  });
}

void describe_site(const Debuggee& debuggee, const CodeSite& site, FrameSymbol& out) {
  out.ip = site.ip;
  out.interrupted = site.interrupted;
  out.kind = site.is_managed() ? FrameKind::managed : FrameKind::native;
  if (site.module != nullptr) {
    out.module = file_name(site.module->path);
    out.module_offset =
        Rva(site.ip - (site.image() != nullptr ? site.code->base : site.module->header));
  }
  if (site.image() != nullptr) {
    describe_method(debuggee, site, out);
  } else if (site.code) {
    out.kind = FrameKind::runtime;
    out.name = site.code->stub;
  }
  if (site.returns_from_signal || (site.rules && site.rules->signal_frame && out.name.empty())) {
    out.name = "<signal handler called>";
    out.offset.reset();
  }
  const Runtime* runtime = debuggee.runtime();
  out.is_plumbing =
      out.kind == FrameKind::runtime ||
      (runtime != nullptr && runtime->is_plumbing(out.module, out.name, site.is_managed()));
}

std::vector<Variable> variables_at(const CodeSite& site) {
  std::vector<Variable> variables;
  site.image()->variables(site.code->method, variables);
  std::erase_if(variables, [&](const Variable& variable) {
    return variable.name.empty() || !variable.range.contains(site.instruction_offset());
  });
  const Cpu& cpu = site.image()->cpu();
  for (Variable& variable : variables) {
    const size_t sign = variable.location.find_first_of("+-");
    if (sign == std::string::npos) continue;
    const std::string_view base = std::string_view(variable.location).substr(0, sign);
    const bool is_sp = base == cpu.register_name(cpu.stack_pointer);
    if (is_sp || base == cpu.register_name(cpu.frame_pointer))
      variable.location.replace(0, sign, is_sp ? "sp" : "fp");
  }
  return variables;
}

}  // namespace aotscope
