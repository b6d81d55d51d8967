#include "tasks/listing_notes.h"

#include <algorithm>

namespace aotscope {
namespace {

using Phase = ListingLine::Phase;
constexpr uint32_t none = ListingLine::none;

std::vector<std::string_view> trimmed_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  constexpr std::string_view blanks = " \t";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
    std::string_view line(text.begin(), end);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    line = line.substr(0, line.find_last_not_of(blanks) + 1);
    lines.push_back(line.substr(std::min(line.find_first_not_of(blanks), line.size())));
  }
  return lines;
}

template <typename Table>
void empty(Table& table) {
  table.clear();
}

void empty(MethodLayout& layout) {
  layout.parts.clear();
  layout.epilogs.clear();
}

}  // namespace

void Annotator::clear() {
  empty(listing_.layout);
  listing_.clauses.clear();
  listing_.marks.clear();
  listing_.origins.clear();
  listing_.inlined.clear();
  listing_.variables.clear();
  listing_.gc.clear();
}

template <typename Read, typename Table>
void Annotator::read_table(Table& table, Read read) {
  try {
    read(listing_.method, table);
  } catch (const Error& error) {
    empty(table);
    diagnostics_.damage(image_.identity().path,
                        error.within(format("method at {:#x}", listing_.method.address.value)));
  }
}

void Annotator::annotate() {
  read_table(listing_.layout, [&](auto& method, auto& out) { image_.layout(method, out); });
  read_table(listing_.clauses, [&](auto& method, auto& out) { image_.clauses(method, out); });
  read_table(bounds_, [&](auto& method, auto& out) { image_.bounds(method, out); });
  read_table(listing_.variables, [&](auto& method, auto& out) { image_.variables(method, out); });
  read_table(listing_.gc, [&](auto& method, auto& out) {
    if (!image_.gc_map(method, out)) out.clear();
  });
  read_table(rows_, [&](auto& method, auto& out) {
    source_map_ = image_.source_map();
    if (source_map_ != nullptr) source_map_->rows(method, out);
  });
  mark_regions();
  mark_phases();
  mark_origins();
  mark_variables();
  mark_liveness();
}

void Annotator::mark_regions() {
  using enum RegionMark::Kind;
  std::vector<RegionMark>& marks = listing_.marks;
  marks.clear();
  for (const CodePart& part : listing_.layout.parts) {
    if (part.kind != CodePart::Kind::funclet) continue;
    marks.push_back({listing_.line_from(part.range.start), funclet});
  }
  const bool has_funclets = !marks.empty();
  if (listing_.method.cold_size > 0)
    marks.push_back({listing_.line_from(listing_.method.size), cold});
  for (uint32_t index = 0; index < listing_.clauses.size(); ++index) {
    const Clause& clause = listing_.clauses[index];
    const auto mark = [&](uint32_t offset, RegionMark::Kind kind) {
      marks.push_back({listing_.line_from(offset), kind, index});
    };
    if (clause.protected_range.start < clause.protected_range.end) {
      mark(clause.protected_range.start, try_start);
      mark(clause.protected_range.end, try_end);
    }
    if (clause.kind == Clause::Kind::filter) mark(clause.filter_start, filter);
    mark(clause.handler.start, handler);
    // A funclet's end is plain to see.
    if (!has_funclets && clause.handler.start < clause.handler.end) {
      mark(clause.handler.end, handler_end);
    }
  }
  // Clauses are listed innermost first, so a later one opens earlier.
  std::ranges::sort(marks, {}, [](const RegionMark& mark) {
    return std::tuple(mark.line, mark.kind, mark.kind == try_start ? ~mark.clause : mark.clause);
  });
}

// Stops where control leaves, and at a line that has a phase, so that no line is visited twice.
void Annotator::set_phase(OffsetRange range, Phase phase) {
  const uint32_t end = listing_.line_from(range.end);
  for (uint32_t at = listing_.line_from(range.start); at < end; ++at) {
    ListingLine& line = listing_.lines[at];
    if (line.phase != Phase::body) break;
    line.phase = phase;
    if (!line.instruction->falls_through()) break;
  }
}

// A prolog goes on past what the unwind codes describe, up to the first statement. But optimised
// code may have lost its first statements' bounds, so the next bound has to be the very first.
void Annotator::mark_phases() {
  for (size_t at = 0; at < bounds_.size(); ++at) {
    const Bound& bound = bounds_[at];
    const Bound* next = at + 1 < bounds_.size() ? &bounds_[at + 1] : nullptr;
    if (bound.kind == Bound::Kind::epilog) {
      set_phase({bound.offset, next != nullptr ? next->offset : UINT32_MAX}, Phase::epilog);
    } else if (bound.kind == Bound::Kind::prolog && next != nullptr &&
               next->kind != Bound::Kind::epilog && next->bytecode_offset == 0) {
      set_phase({bound.offset, next->offset}, Phase::prolog);
    }
  }
  for (const CodePart& part : listing_.layout.parts) {
    set_phase({part.range.start, part.range.start + part.prolog_size}, Phase::prolog);
  }
  for (const OffsetRange epilog : listing_.layout.epilogs) set_phase(epilog, Phase::epilog);
}

// Merges the bounds and the source rows, which are both sorted.
void Annotator::mark_origins() {
  listing_.origins.clear();
  listing_.inlined.clear();
  const bool has_inlined = source_map_ != nullptr && source_map_->has_inlined_frames();
  auto bound = bounds_.cbegin();
  auto row = rows_.cbegin();
  Origin origin;
  while (bound != bounds_.end() || row != rows_.end()) {
    const uint32_t offset = std::min(bound != bounds_.end() ? bound->offset : UINT32_MAX,
                                     row != rows_.end() ? row->offset : UINT32_MAX);
    for (; bound != bounds_.end() && bound->offset == offset; ++bound) {
      origin.bytecode_offset.reset();
      if (bound->kind == Bound::Kind::mapped) origin.bytecode_offset = bound->bytecode_offset;
    }
    for (; row != rows_.end() && row->offset == offset; ++row) {
      origin.span = row->span;
      origin.source_text = source_text(row->span);
    }
    const uint32_t line = listing_.line_from(offset);
    if (line == listing_.lines.size()) break;
    if (has_inlined) add_inlined(offset, origin);
    listing_.lines[line].origin = static_cast<uint32_t>(listing_.origins.size());
    listing_.origins.push_back(origin);
  }
}

void Annotator::add_inlined(uint32_t offset, Origin& origin) {
  read_table(frames_,
             [&](auto& method, auto& out) { source_map_->inlined_at(method, offset, out); });
  origin.first_inlined = static_cast<uint32_t>(listing_.inlined.size());
  origin.inlined_count = static_cast<uint32_t>(frames_.size());
  std::ranges::move(frames_, std::back_inserter(listing_.inlined));
}

std::string_view Annotator::source_text(const SourceSpan& span) {
  if (span.file == nullptr) return {};
  const auto [known, is_new] = source_lines_.try_emplace(span.file);
  std::vector<std::string_view>& lines = known->second;
  if (is_new) {
    read_table(lines, [&](auto&, auto& out) {
      out = trimmed_lines(source_map_->text_of(*span.file).value_or(""));
    });
  }
  return span.line - 1 < lines.size() ? lines[span.line - 1] : std::string_view();
}

void Annotator::mark_variables() {
  listing_.next_variable.resize(listing_.variables.size());
  for (auto index = static_cast<uint32_t>(listing_.variables.size()); index-- > 0;) {
    const uint32_t line = listing_.line_from(listing_.variables[index].range.start);
    if (line == listing_.lines.size()) continue;
    listing_.next_variable[index] = std::exchange(listing_.lines[line].variable, index);
  }
}

void Annotator::mark_liveness() {
  const GcMap& gc = listing_.gc;
  std::vector<ListingLine>& lines = listing_.lines;
  for (size_t index = 0; index < gc.safepoints.size(); ++index) {
    const bool is_catch =
        index < gc.stack_maps.size() && gc.stack_maps[index].kind == StackMap::Kind::catch_entry;
    const LivePoint& point = gc.safepoints[index];
    if (is_catch || point.offset == 0 || point.offset > listing_.method.code_length()) continue;
    ListingLine& line = lines[listing_.line_from(point.offset) - 1];
    if (line.safepoint == none) line.safepoint = point.live;
    if (!gc.stack_maps.empty() && !line.target && line.instruction->flow == Flow::call) {
      diagnostics_.attempt(image_.identity().path,
                           [&] { line.target = image_.callee_at(listing_.method, point.offset); });
    }
  }
  uint32_t at = 0;  // never goes back, even if damaged ranges overlap
  for (const InterruptibleRange& range : gc.ranges) {
    const std::span<const LivePoint> changes = gc.changes_in(range);
    for (size_t index = 0; index < changes.size(); ++index) {
      const uint32_t end = listing_.line_from(index + 1 < changes.size() ? changes[index + 1].offset
                                                                         : range.range.end);
      at = std::max(at, listing_.line_from(changes[index].offset));
      for (; at < end; ++at) lines[at].live = changes[index].live;
    }
  }
  if (!gc.unlisted_calls.empty()) mark_unlisted_calls();
}

void Annotator::mark_unlisted_calls() {
  const std::span<const LivePoint> sets = listing_.gc.unlisted_calls;
  size_t started = 0;
  for (ListingLine& line : listing_.lines) {
    if (line.instruction->flow != Flow::call || line.safepoint != none || line.live != none)
      continue;
    while (started < sets.size() && sets[started].offset <= line.end()) ++started;
    if (started > 0) line.safepoint = sets[started - 1].live;
  }
}

}  // namespace aotscope
