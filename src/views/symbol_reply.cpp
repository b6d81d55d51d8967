#include "views/symbol_reply.h"

#include "base/escape.h"
#include "base/input.h"
#include "base/line_reader.h"

namespace aotscope {
namespace {

using Style = ReplyOptions::Style;

std::string_view or_unknown(std::string_view text) {
  return text.empty() ? std::string_view("??") : text;
}

}  // namespace

void ReplyWriter::code(const SymbolRequest& request, const Symbolized& answer) {
  begin(request);
  if (is_json()) out_ << R"(,"Symbol":[)";
  frames(answer);
  if (is_json()) out_ << ']';
  end();
}

void ReplyWriter::named_code(const SymbolRequest& request, std::span<const Symbolized> answers) {
  begin(request);
  if (is_json()) out_ << R"(,"SymName":)" << JsonString{request.name} << R"(,"Loc":[)";
  for (const Symbolized& answer : answers) {
    if (is_json() && &answer != answers.data()) out_ << ',';
    frames(answer);
  }
  if (is_json()) {
    out_ << ']';
  } else if (answers.empty()) {
    frames({});
  }
  end();
}

void ReplyWriter::data(const SymbolRequest& request, std::string_view name) {
  begin(request);
  const uint64_t start = name.empty() ? 0 : request.number;
  if (is_json()) {
    out_ << R"(,"Data":{"Name":)" << JsonString{name} << R"(,"Size":"0x0","Start":")" << Hex{start}
         << "\"}";
  } else {
    out_ << Printable{or_unknown(name)} << '\n' << start << " 0\n??:?\n";
  }
  end();
}

void ReplyWriter::frame(const SymbolRequest& request) {
  begin(request);
  out_ << (is_json() ? R"(,"Frame":[])" : "??\n");
  end();
}

void ReplyWriter::error(const SymbolRequest& request, std::string_view message) {
  begin(request);
  out_ << R"(,"Error":{"Message":)" << JsonString{message} << '}';
  end();
}

void ReplyWriter::begin(const SymbolRequest& request) {
  const bool has_address = request.form == SymbolRequest::Form::address;
  if (is_json()) {
    out_ << '{';
    if (has_address) out_ << R"("Address":")" << Hex{request.number} << "\",";
    out_ << R"("ModuleName":)" << JsonString{request.module};
    return;
  }
  const bool padded = options_.style == Style::binutils;
  if (!options_.addresses || !(has_address || padded)) return;
  const Cpu* cpu = image_ != nullptr ? image_->identity().cpu : nullptr;
  const unsigned digits = !padded ? 1 : cpu != nullptr ? 2 * cpu->pointer_size : 16;
  out_ << "0x" << HexDigits{request.number, digits} << (options_.pretty ? ": " : "\n");
}

void ReplyWriter::end() {
  if (is_json()) out_ << '}';
  if (options_.style == Style::llvm) out_ << '\n';
}

void ReplyWriter::frames(const Symbolized& answer) {
  const auto write = [&](const SymbolFrame& frame, bool is_outermost, bool is_caller) {
    const Symbolized* owner = is_outermost && answer.method ? &answer : nullptr;
    if (!is_json()) return text_frame(frame, owner, is_caller);
    if (is_caller) out_ << ',';
    json_frame(frame, owner);
  };
  const std::vector<SymbolFrame>& all = answer.frames;
  if (all.empty()) return write({}, false, false);
  if (options_.inlines || all.size() == 1) {
    for (size_t at = 0; at < all.size(); ++at) write(all[at], at + 1 == all.size(), at > 0);
  } else if (options_.style == Style::gnu || options_.style == Style::binutils) {
    write(all.front(), false, false);
  } else {
    // llvm-symbolizer pairs the name of the function that has the code with the innermost line.
    SymbolFrame frame = all.back();
    frame.span = all.front().span;
    write(frame, true, false);
  }
}

void ReplyWriter::json_frame(const SymbolFrame& frame, const Symbolized* owner) {
  const SourceSpan& span = frame.span;
  out_ << R"({"Column":)" << span.column << R"(,"Discriminator":0,"FileName":)"
       << JsonString{path_of(span)} << R"(,"FunctionName":)" << JsonString{name_of(frame)}
       << R"(,"Line":)" << span.line << R"(,"StartAddress":")";
  if (owner != nullptr) out_ << Hex{owner->method->address.value + base_};
  const SourceSpan start = owner != nullptr ? owner->start : SourceSpan{};
  out_ << R"(","StartFileName":)" << JsonString{path_of(start)} << R"(,"StartLine":)" << start.line;
  if (frame.token && image_->identity().bytecode == Bytecode::dex) {
    out_ << R"(,"DexMethodIndex":)" << *frame.token;
  } else if (frame.token) {
    out_ << R"(,"Token":"0x)" << HexDigits{*frame.token, 8} << '"';
  }
  if (frame.bytecode_offset) {
    out_ << (image_->identity().bytecode == Bytecode::dex ? R"(,"DexPC":)" : R"(,"ILOffset":)")
         << *frame.bytecode_offset;
  }
  if (span.end_line != 0) out_ << R"(,"EndLine":)" << span.end_line;
  if (span.end_column != 0) out_ << R"(,"EndColumn":)" << span.end_column;
  if (span.file != nullptr && !span.file->url.empty()) {
    out_ << R"(,"SourceUrl":)" << JsonString{span.file->url};
  }
  if (options_.context_lines > 0) {
    Text source;
    source_context(span, source);
    if (!source.empty()) out_ << R"(,"Source":)" << JsonString{source.view()};
  }
  out_ << '}';
}

void ReplyWriter::text_frame(const SymbolFrame& frame, const Symbolized* owner, bool is_caller) {
  const bool binutils = options_.style == Style::binutils;
  const bool is_known = owner != nullptr || !frame.name.empty();
  if (options_.pretty && is_caller && (options_.functions || binutils)) out_ << " (inlined by) ";
  if (options_.functions) {
    out_ << Printable{or_unknown(name_of(frame))};
    if (options_.pretty) {
      out_ << (binutils && !is_known ? " " : " at ");
    } else {
      out_ << '\n';
    }
  }
  if (options_.verbose) return verbose_place(frame, owner);
  out_ << Printable{or_unknown(path_of(frame.span))} << ':';
  if (binutils && is_known && frame.span.line == 0) {
    out_ << '?';
  } else {
    out_ << frame.span.line;
  }
  if (options_.style == Style::llvm) out_ << ':' << frame.span.column;
  out_ << '\n';
  if (options_.context_lines > 0) source_context(frame.span, out_);
}

void ReplyWriter::verbose_place(const SymbolFrame& frame, const Symbolized* owner) {
  out_ << "  Filename: " << Printable{or_unknown(path_of(frame.span))} << '\n';
  if (owner != nullptr && owner->start.line != 0) {
    out_ << "  Function start filename: " << Printable{path_of(owner->start)}
         << "\n  Function start line: " << owner->start.line << '\n';
  }
  if (owner != nullptr) {
    out_ << "  Function start address: " << Hex{owner->method->address.value + base_} << '\n';
  }
  out_ << "  Line: " << frame.span.line << "\n  Column: " << frame.span.column << '\n';
}

void ReplyWriter::source_context(const SourceSpan& span, Text& out) const {
  if (span.file == nullptr) return;
  std::string_view text = image_->source_map()->text_of(*span.file).value_or("");
  const uint64_t first = span.line - std::min(span.line - 1, options_.context_lines / 2);
  const uint64_t last = first + options_.context_lines - 1;
  const size_t width = std::to_string(last - 1).size();
  for (uint64_t number = 1; number <= last && !text.empty(); ++number) {
    std::string_view line = take_line(text);
    if (number < first) continue;
    line = line.substr(0, line.find_last_not_of("\r\n") + 1);
    out << format("{:>{}}{}: ", number, width, number == span.line ? " >" : "  ");
    for (size_t tab = 0; (tab = line.find('\t')) != line.npos; line.remove_prefix(tab + 1)) {
      out << Printable{line.substr(0, tab)} << '\t';
    }
    out << Printable{line} << '\n';
  }
}

std::string_view ReplyWriter::name_of(const SymbolFrame& frame) const {
  if (!options_.functions) return {};
  return options_.demangle || frame.linkage_name.empty() ? frame.name : frame.linkage_name;
}

std::string_view ReplyWriter::path_of(const SourceSpan& span) const {
  if (span.file == nullptr) return {};
  return options_.basenames ? file_name(span.file->path) : span.file->path;
}

}  // namespace aotscope
