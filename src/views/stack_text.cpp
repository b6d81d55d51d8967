#include <algorithm>
#include <map>

#include "base/escape.h"
#include "tasks/stack_groups.h"
#include "views/stack_view.h"

namespace aotscope {
namespace {

// The name, or else where the code is.
void write_label(const FrameSymbol& symbol, Text& out) {
  if (!symbol.name.empty()) {
    out << Printable{symbol.name};
  } else if (symbol.module_offset) {
    out << Printable{symbol.module} << '+' << Hex{symbol.module_offset->value};
  } else {
    out << Hex{symbol.ip.value};
  }
}

// The leading frames that say nothing but that one of the runtime's libraries was running.
size_t count_nameless_plumbing(std::span<const Frame* const> frames) {
  const auto says_more = [&](const Frame* frame) {
    const FrameSymbol& symbol = *frame->symbol;
    return !symbol.is_plumbing || !symbol.name.empty() || symbol.interrupted ||
           is_guess(frame->found_by) || symbol.module != frames.front()->symbol->module;
  };
  return static_cast<size_t>(std::ranges::find_if(frames, says_more) - frames.begin());
}

class TextWriter {
 public:
  TextWriter(const Stacks& stacks, bool expand, const Palette& palette, Output& output)
      : stacks_(stacks),
        process_(*stacks.process),
        expand_(expand),
        palette_(palette),
        output_(output) {
    for (const FrameSymbol& symbol : stacks.symbols) write_symbol(symbol, symbols_.emplace_back());
  }

  void write() {
    write_summary();
    if (expand_) {
      for (const ThreadStack& thread : stacks_.threads) write_group({&thread});
    } else {
      for (const ThreadGroup& group : group_threads(stacks_)) write_group(group);
    }
    output_.write(out_.view());
  }

 private:
  void write_source(const SourceSpan& span, Text& out) const {
    if (span.file == nullptr) return;
    out << "  " << palette_.source
        << Printable{expand_ ? span.file->path : file_name(span.file->path)} << ':' << span.line
        << palette_.reset;
  }

  void write_symbol(const FrameSymbol& symbol, Text& out) const {
    const bool is_managed = symbol.kind == FrameKind::managed;
    out << (symbol.is_plumbing ? palette_.dim : (is_managed ? palette_.method : ""));
    if (symbol.kind == FrameKind::runtime) out << '[';
    write_label(symbol, out);
    if (!symbol.method.empty()) out << ": " << Printable{symbol.method};
    if (symbol.kind == FrameKind::runtime) out << ']';
    const bool has_better_place = symbol.span.file != nullptr || symbol.il_offset;
    if (symbol.offset && !symbol.name.empty() && (expand_ || !has_better_place)) {
      out << '+' << Hex{*symbol.offset};
    }
    if (!symbol.funclet.empty()) out << " [" << symbol.funclet << ']';
    out << palette_.reset;
    write_source(symbol.span, out);

    Text notes;
    if (!symbol.name.empty() && !symbol.module.empty()) notes << "  " << Printable{symbol.module};
    if (symbol.il_offset && (expand_ || symbol.span.file == nullptr)) {
      notes << "  IL_" << HexDigits{*symbol.il_offset, 4};
    }
    if (expand_ && !symbol.code_version.empty()) notes << "  " << symbol.code_version;
    if (!notes.empty()) out << palette_.dim << notes.view() << palette_.reset;
  }

  void write_exception_title(const ThrownException& exception) {
    out_ << palette_.type << Printable{exception.type.empty() ? "(unknown type)" : exception.type}
         << palette_.reset;
    if (exception.message) out_ << ": " << Printable{*exception.message};
    out_ << '\n';
  }

  void write_summary() {
    if (const std::optional<Crash>& fault = process_.fault) {
      out_ << palette_.fault << "Died of " << fault->name;
      if (!fault->explanation.empty()) out_ << " (" << fault->explanation << ')';
      if (fault->address) out_ << " at address " << Hex{fault->address->value};
      out_ << " on thread " << fault->thread << palette_.reset
           << (stacks_.failure.empty() ? "\n" : ": ");
    }
    if (!stacks_.failure.empty()) out_ << Printable{stacks_.failure} << '\n';
    for (const ThreadStack& thread : stacks_.threads) {
      if (thread.crashed && !thread.exceptions.empty())
        write_exception_title(thread.exceptions.front());
    }

    out_ << "Process";
    if (process_.id) out_ << ' ' << *process_.id;
    if (!process_.command.empty()) out_ << " (" << Printable{process_.command} << ')';
    out_ << ": " << os_name(process_.os) << ' ' << process_.cpu->name << ", ";
    if (!stacks_.runtime.empty()) out_ << Printable{stacks_.runtime} << ", ";
    out_ << stacks_.threads.size() << (stacks_.threads.size() == 1 ? " thread" : " threads");
    if (stacks_.time_stopped) {
      out_ << format(", stopped for {:.1f} ms",
                     static_cast<double>(stacks_.time_stopped->count()) / 1000);
    } else if (!process_.fault && stacks_.failure.empty()) {
      out_ << ", no crash recorded";
    }
    out_ << '\n';
  }

  void write_heading(const ThreadGroup& group) {
    constexpr size_t most_listed = 8;
    out_ << '\n' << palette_.heading;
    group.size() == 1 ? out_ << "Thread " : out_ << group.size() << " threads: ";
    for (size_t i = 0; i < std::min(group.size(), most_listed); ++i) {
      out_ << (i > 0 ? ", " : "") << group[i]->os_id;
      if (!group[i]->name.empty()) out_ << " \"" << Printable{group[i]->name} << '"';
    }
    if (group.size() > most_listed) out_ << " and " << group.size() - most_listed << " more";
    out_ << palette_.reset;
    if (group.size() == 1 && group[0]->managed_id) out_ << ", managed id " << *group[0]->managed_id;
    if (group[0]->crashed) out_ << ", " << palette_.fault << "crashed" << palette_.reset;
    out_ << '\n';
  }

  void write_registers(const Registers& registers) {
    constexpr unsigned per_line = 4;
    unsigned count = 0;
    for (Register number = 0; number < max_registers; ++number) {
      const std::optional<uint64_t> value = registers.get(number);
      if (!value) continue;
      const std::string_view name = process_.cpu->register_name(number);
      out_.pad_to(out_.size() + 5 - name.size());
      out_ << name << ' ' << HexDigits{*value, 16} << (++count % per_line == 0 ? "\n" : "");
    }
    if (count % per_line != 0) out_ << '\n';
  }

  // Calls write_line(index, end) for each frame that is shown. No line may stand for a frame from
  // `end` on.
  template <typename WriteLine>
  void write_folded(std::span<const FrameSymbol* const> frames, bool fold, WriteLine write_line) {
    if (!fold) {
      for (size_t i = 0; i < frames.size(); ++i) write_line(i, frames.size());
      return;
    }
    for (const FrameRun& run : fold_recursion(frames)) {
      for (size_t i = 0; i < run.length; ++i) write_line(run.first + i, run.first + run.length);
      if (run.repeats == 1) continue;
      out_ << "       " << palette_.label << "... ";
      run.length == 1 ? out_ << "this frame" : out_ << "these " << run.length << " frames";
      out_ << ' ' << run.repeats - 1 << " more times" << palette_.reset << '\n';
    }
  }

  void write_exceptions(std::span<const ThrownException> chain) {
    for (const ThrownException& exception : chain) {
      out_ << (&exception == chain.data() ? "  Exception " : "  Caused by ");
      write_exception_title(exception);
      write_folded(exception.trace, !expand_, [&](size_t i, size_t) {
        out_ << "    at " << symbols_[exception.trace[i]->index].view() << '\n';
      });
    }
  }

  void write_root(const Root& root) {
    out_ << "         " << palette_.live;
    const size_t start = out_.size();
    spell_slot(root.slot, *process_.cpu, out_);
    out_.pad_to(start + 10);
    out_ << palette_.reset << ' ';
    if (!root.variable.empty()) out_ << Printable{root.variable} << " = ";
    out_ << Hex{root.object.value};
    if (root.object_start) out_ << " (+" << Hex{root.object - root.object_start} << ')';
    if (!root.type.empty()) out_ << ' ' << palette_.type << Printable{root.type} << palette_.reset;
    if (root.text != nullptr) {
      out_ << ' ' << palette_.string << '"' << Printable{*root.text} << '"' << palette_.reset;
    }
    out_ << '\n';
  }

  void write_number(size_t number) {
    for (size_t room = 10'000; room > std::max<size_t>(number, 1); room /= 10) out_ << ' ';
    out_ << number << "  ";
  }

  void write_frame(const ThreadStack& thread, const Frame& frame, size_t number) {
    const FrameSymbol& symbol = *frame.symbol;
    for (const InlinedSource& inlined : symbol.inlined) {
      out_.pad_to(out_.size() + (expand_ ? 35 : 7));
      out_ << (symbol.is_plumbing ? palette_.dim : "") << Printable{inlined.name} << " [inlined]"
           << palette_.reset;
      write_source(inlined.span, out_);
      out_ << '\n';
    }
    write_number(number);
    if (expand_) {
      out_ << palette_.dim << HexDigits{frame.sp.value, 12} << "  ";
      symbol.is_record() ? out_ << "            " : out_ << HexDigits{symbol.ip.value, 12};
      out_ << palette_.reset << "  ";
    }
    out_ << symbols_[symbol.index].view();
    if (is_guess(frame.found_by)) {
      out_ << "  " << palette_.label << "(guessed: " << name_of(frame.found_by) << ')'
           << palette_.reset;
    }
    out_ << '\n';
    for (const Root& root : thread.roots_of(frame)) write_root(root);
    flush_if_full(out_, output_);
  }

  void write_group(const ThreadGroup& group) {
    const ThreadStack& thread = *group.front();
    write_heading(group);
    if (thread.crashed && expand_) write_registers(thread.registers);
    write_exceptions(thread.exceptions);
    std::vector<const Frame*> frames;
    std::vector<const FrameSymbol*> symbols;
    for (const Frame& frame : thread.frames) {
      if (frame.symbol->is_record() && !expand_) continue;
      frames.push_back(&frame);
      symbols.push_back(frame.symbol);
    }
    size_t hidden_until = 0;
    write_folded(symbols, !expand_ && thread.roots.empty(), [&](size_t i, size_t end) {
      if (i < hidden_until) return;
      const size_t count =
          expand_ ? 0 : count_nameless_plumbing(std::span(frames).subspan(i, end - i));
      if (count < 2) return write_frame(thread, *frames[i], i);
      write_number(i);
      out_ << palette_.dim << '(' << count << " frames in " << Printable{symbols[i]->module} << ')'
           << palette_.reset << '\n';
      hidden_until = i + count;
    });
    if (thread.stop_reason.empty()) return;
    out_ << "       " << palette_.label << "Stopped: " << Printable{thread.stop_reason}
         << palette_.reset << '\n';
  }

  const Stacks& stacks_;
  const Process& process_;
  bool expand_;
  const Palette& palette_;
  Output& output_;
  std::vector<Text> symbols_;  // the text of each
  Text out_;
};

// Semicolons part the frames of a line.
std::string folded_labels(const FrameSymbol& symbol) {
  Text labels;
  auto end_label = [&, start = size_t{0}]() mutable {
    std::string label(labels.view().substr(start));
    std::ranges::replace(label, ';', ',');
    labels.truncate(start);
    start = (labels << label << ';').size();
  };
  if (symbol.is_record()) return {};
  write_label(symbol, labels);
  end_label();
  for (auto inlined = symbol.inlined.rbegin(); inlined != symbol.inlined.rend(); ++inlined) {
    labels << Printable{inlined->name};
    end_label();
  }
  return labels.str();
}

}  // namespace

void print_stacks_text(const Stacks& stacks, bool expand, const Palette& palette, Output& output) {
  TextWriter(stacks, expand, palette, output).write();
}

void print_stacks_folded(const Stacks& stacks, Output& output) {
  std::vector<std::string> labels;
  for (const FrameSymbol& symbol : stacks.symbols) labels.push_back(folded_labels(symbol));
  std::map<std::string, size_t> counts;
  for (const ThreadGroup& group : group_threads(stacks)) {
    const std::vector<Frame>& frames = group.front()->frames;
    std::string line;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      line += labels[frame->symbol->index];
    if (line.empty()) continue;
    line.back() = ' ';
    counts[line] += group.size();
  }
  Text out;
  for (const auto& [line, count] : counts) flush_if_full(out << line << count << '\n', output);
  output.write(out.view());
}

}  // namespace aotscope
