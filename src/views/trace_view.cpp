#include "views/trace_view.h"

#include "base/escape.h"
#include "tasks/quoted_text.h"

namespace aotscope {
namespace {

void write_candidate(const TracedFrame::Candidate& candidate, bool with_name, Text& out) {
  for (const TracedPlace& place : candidate) {
    if (&place != candidate.data()) out << ", inlined in ";
    const bool shows_name = with_name && (!place.name.empty() || place.file.empty());
    if (shows_name) out << Printable{place.name.empty() ? std::string_view("??") : place.name};
    if (place.file.empty()) continue;
    out << (shows_name ? " at " : "") << Printable{place.file} << ':' << place.line;
  }
}

// Writes nothing if the log already says all that is known.
void write_addition(const LoggedFrame& logged, const TracedFrame& traced, Text& out) {
  const bool is_ambiguous = traced.candidates.size() > 1;
  const auto adds = [&](const TracedFrame::Candidate& candidate) {
    return std::ranges::any_of(candidate, [&](const TracedPlace& place) {
      return !place.file.empty() || (logged.method.empty() && !place.name.empty());
    });
  };
  if (std::ranges::none_of(traced.candidates, adds)) return;
  out << (is_ambiguous ? "[ambiguous: " : "[");
  for (const TracedFrame::Candidate& candidate : traced.candidates) {
    if (&candidate != traced.candidates.data()) out << " | ";
    write_candidate(candidate, is_ambiguous || logged.method.empty() || candidate.size() > 1, out);
  }
  if (traced.unlisted > 0) out << " | and " << traced.unlisted << " more";
  if (traced.assumes_il) out << ", read as an IL offset";
  out << ']';
}

void write_record(uint64_t line, const TracedFrame& traced, Text& out) {
  out << R"({"log_line":)" << line << R"(,"ambiguous":)"
      << (traced.candidates.size() > 1 ? "true" : "false");
  if (traced.assumes_il) out << R"(,"assumes_il_offset":true)";
  out << R"(,"candidates":[)";
  for (const TracedFrame::Candidate& candidate : traced.candidates) {
    out << (&candidate == traced.candidates.data() ? "[" : ",[");
    for (const TracedPlace& place : candidate) {
      out << (&place == candidate.data() ? "" : ",") << R"({"name":)" << JsonString{place.name};
      if (!place.file.empty()) {
        out << R"(,"file":)" << JsonString{place.file} << R"(,"line":)" << place.line;
      }
      if (place.column != 0) out << R"(,"column":)" << place.column;
      out << '}';
    }
    out << ']';
  }
  out << "]}\n";
}

class TracePrinter {
 public:
  TracePrinter(Tracer& tracer, const ViewOptions& options, Output& output)
      : tracer_(tracer), options_(options), output_(output) {}

  void print(const LineReader::Block& block) {
    for (std::string_view rest = block.text; !rest.empty();) {
      line_ = take_line(rest);
      copied_ = 0;
      if (!block.overlong) {
        for_each_plain_line(line_, [this](const PlainLine& plain) { annotate(plain); });
      }
      copy_up_to(line_.size());
      line_number_ += line_.ends_with('\n') || line_.ends_with('\r');
    }
    flush();
  }

 private:
  void annotate(const PlainLine& plain) {
    if (tracer_.mappings().read(plain.text)) return;
    frames_.clear();
    find_frames(plain.text, frames_);
    for (const LoggedFrame& frame : frames_) {
      const TracedFrame& traced = tracer_.look_up(frame);
      if (!options_.json) {
        add(frame, traced, plain);
      } else if (!traced.candidates.empty()) {
        write_record(line_number_, traced, out_);
      }
      constexpr size_t most_buffered = 4 << 20;
      if (out_.size() > most_buffered) flush();
    }
  }

  void add(const LoggedFrame& frame, const TracedFrame& traced, const PlainLine& plain) {
    addition_.clear();
    write_addition(frame, traced, addition_);
    // A log that has been through here before is left as it is.
    const std::string_view after = plain.text.substr(std::min(frame.end + 1, plain.text.size()));
    if (addition_.empty() || after.starts_with(addition_.view())) return;
    std::string text = addition_.str();
    for (unsigned level = 0; level < plain.depth(); ++level) {
      addition_.clear();
      addition_ << JsonString{text};
      text = addition_.view().substr(1, addition_.size() - 2);
    }
    const Palette palette = plain.depth() == 0 ? options_.palette : Palette{};
    copy_up_to(plain.position_in_log(frame.end));
    out_ << ' ' << palette.source << text << palette.reset;
  }

  void copy_up_to(size_t end) {
    if (!options_.json) out_ << line_.substr(copied_, end - copied_);
    copied_ = end;
  }

  void flush() {
    output_.write(out_.view());
    out_.clear();
  }

  Tracer& tracer_;
  const ViewOptions& options_;
  Output& output_;
  std::string_view line_;
  size_t copied_ = 0;
  uint64_t line_number_ = 1;
  std::vector<LoggedFrame> frames_;
  Text addition_;
  Text out_;
};

}  // namespace

void print_trace(LineReader& log, Tracer& tracer, const ViewOptions& options, Output& output) {
  TracePrinter printer(tracer, options, output);
  while (const std::optional<LineReader::Block> block = log.next()) printer.print(*block);
}

}  // namespace aotscope
