#include "base/escape.h"
#include "views/row_view.h"
#include "views/stack_view.h"

namespace aotscope {
namespace {

void add_text(Row& row, std::string_view key, std::string_view text) {
  if (!text.empty()) row.add(key, text);
}

template <typename Number>
void add_known(Row& row, std::string_view key, std::optional<Number> number) {
  if (number) row.add(key, *number);
}

void add_span(Row& row, const SourceSpan& span) {
  if (span.file == nullptr) return;
  row.add("file", span.file->path);
  const std::pair<std::string_view, uint32_t> numbers[] = {{"line", span.line},
                                                           {"column", span.column},
                                                           {"end_line", span.end_line},
                                                           {"end_column", span.end_column}};
  for (const auto& [key, number] : numbers) {
    if (number != 0) row.add(key, number);
  }
  add_text(row, "url", span.file->url);
}

Row describe(const FrameSymbol& symbol) {
  Row row;
  row.add("kind", name_of(symbol.kind));
  if (symbol.ip || symbol.interrupted) row.add("ip", symbol.ip);
  if (symbol.interrupted) row.add("interrupted", true);
  add_text(row, "module", symbol.module);
  add_known(row, "module_offset", symbol.module_offset);
  add_text(row, "name", symbol.name);
  add_text(row, "method", symbol.method);
  add_known(row, "offset", symbol.offset);
  if (symbol.token) row.add_token("token", *symbol.token);
  add_known(row, "il_offset", symbol.il_offset);
  add_span(row, symbol.span);
  add_text(row, "code_version", symbol.code_version);
  add_text(row, "funclet", symbol.funclet);
  if (symbol.is_plumbing) row.add("plumbing", true);
  std::vector<Row> inlined;
  for (const InlinedSource& frame : symbol.inlined) {
    add_span(inlined.emplace_back().add("name", frame.name), frame.span);
  }
  if (!inlined.empty()) row.add("inlined", std::move(inlined));
  return row;
}

Row describe(const Stacks& stacks) {
  const Process& process = *stacks.process;
  Row row;
  row.add("kind", process.kind).add("arch", process.cpu->name).add("os", os_name(process.os));
  add_known(row, "pid", process.id);
  add_text(row, "command", process.command);
  add_text(row, "runtime", stacks.runtime);
  add_text(row, "failure", stacks.failure);
  if (process.fault) {
    row.add("signal", process.fault->name).add("crashed_thread", process.fault->thread);
    add_known(row, "fault_address", process.fault->address);
  }
  if (stacks.time_stopped) row.add("stopped_microseconds", stacks.time_stopped->count());
  std::vector<Row> missing;
  for (const MissingFile& file : stacks.missing_files) {
    Row& added = missing.emplace_back().add("name", file.name);
    added.add("what", file.holds_symbols ? "symbols" : "module");
    add_text(added, "path", file.recorded_path);
    add_text(added, "id", file.key.digits);
    add_text(added, "details", file.details);
  }
  return row.add("missing_files", std::move(missing));
}

class JsonWriter {
 public:
  JsonWriter(const Stacks& stacks, Output& output)
      : stacks_(stacks), cpu_(*stacks.process->cpu), output_(output) {
    for (const FrameSymbol& symbol : stacks.symbols) {
      write_json_fields(describe(symbol), symbols_.emplace_back());
    }
  }

  void write() {
    write_json_fields(describe(stacks_), out_ << '{');
    write_array(R"(,"threads":[)", stacks_.threads,
                [&](const ThreadStack& thread) { write_thread(thread); });
    output_.write((out_ << "}\n").view());
  }

 private:
  template <typename Items, typename Write>
  void write_array(std::string_view opening, const Items& items, Write write_fields) {
    out_ << opening;
    for (const auto& item : items) {
      out_ << (&item == items.data() ? "{" : ",{");
      write_fields(item);
      flush_if_full(out_ << '}', output_);
    }
    out_ << ']';
  }

  void write_thread(const ThreadStack& thread) {
    Row row;
    add_known(row.add("os_id", thread.os_id), "managed_id", thread.managed_id);
    add_text(row, "name", thread.name);
    if (thread.crashed) row.add("crashed", true);
    add_text(row, "stop_reason", thread.stop_reason);
    write_json_fields(row, out_);
    if (thread.registers.known != 0) write_registers(thread.registers);
    write_exceptions(thread.exceptions);
    write_array(R"(,"frames":[)", thread.frames, [&](const Frame& frame) {
      out_ << symbols_[frame.symbol->index].view() << R"(,"sp":")" << Hex{frame.sp.value}
           << R"(","found_by":")" << name_of(frame.found_by) << '"';
      if (is_guess(frame.found_by)) out_ << R"(,"guessed":true)";
      if (!stacks_.has_roots || frame.symbol->kind != FrameKind::managed) return;
      write_array(R"(,"roots":[)", thread.roots_of(frame),
                  [&](const Root& root) { write_root(root); });
    });
  }

  void write_registers(const Registers& registers) {
    out_ << R"(,"registers":{")" << (cpu_.link_register ? "pc" : "rip") << R"(":")"
         << Hex{registers.ip.value} << '"';
    for (Register number = 0; number < max_registers; ++number) {
      if (const std::optional<uint64_t> value = registers.get(number)) {
        out_ << ",\"" << cpu_.register_name(number) << R"(":")" << Hex{*value} << '"';
      }
    }
    out_ << '}';
  }

  void write_exceptions(std::span<const ThrownException> chain) {
    for (const ThrownException& exception : chain) {
      Row row;
      add_text(row.add("object", exception.object), "type", exception.type);
      if (exception.message) row.add("message", *exception.message);
      if (exception.hresult) row.add("hresult", Hex{*exception.hresult});
      write_json_fields(
          row, out_ << (&exception == chain.data() ? R"(,"exception":{)" : R"(,"inner":{)"));
      write_array(R"(,"frames":[)", exception.trace,
                  [&](const FrameSymbol* symbol) { out_ << symbols_[symbol->index].view(); });
    }
    for (size_t open = chain.size(); open > 0; --open) out_ << '}';
  }

  void write_root(const Root& root) {
    const auto word = [](bool flag) -> std::string_view { return flag ? "true" : "false"; };
    spell_location(root.slot.location, cpu_, out_ << R"("location":")");
    if (root.address) out_ << R"(","address":")" << Hex{root.address.value};
    out_ << R"(","object":")" << Hex{root.object.value};
    if (root.object_start) out_ << R"(","object_start":")" << Hex{root.object_start.value};
    out_ << R"(","interior":)" << word(root.slot.interior) << R"(,"pinned":)"
         << word(root.slot.pinned);
    if (!root.type.empty()) out_ << R"(,"type":)" << JsonString{root.type};
    if (root.text != nullptr) out_ << R"(,"text":)" << JsonString{*root.text};
    if (!root.variable.empty()) out_ << R"(,"variable":)" << JsonString{root.variable};
  }

  const Stacks& stacks_;
  const Cpu& cpu_;
  Output& output_;
  std::vector<Text> symbols_;  // the fields of each
  Text out_;
};

}  // namespace

void print_stacks_json(const Stacks& stacks, Output& output) { JsonWriter(stacks, output).write(); }

}  // namespace aotscope
