#include "views/diff_view.h"

#include <algorithm>

#include "base/escape.h"
#include "views/row_view.h"
#include "views/size_view.h"

namespace aotscope {
namespace {

using Side = DiffLine::Side;

struct FileChange {
  const FileDiff* file;
  const MethodChange* change;
};

std::string_view name_of(Change change) { return change_names[static_cast<size_t>(change)]; }

std::string_view state_of(const FileDiff& file) {
  if (file.old_size == 0) return name_of(Change::added);
  if (file.new_size == 0) return name_of(Change::removed);
  return file.changes.empty() && file.old_size == file.new_size ? "same" : name_of(Change::changed);
}

std::string growth(uint64_t before, uint64_t after) {
  if (before == after) return "0";
  return after > before ? "+" + grouped_digits(after - before)
                        : "-" + grouped_digits(before - after);
}

std::string growth_and_share(uint64_t before, uint64_t after) {
  if (before == 0 || before == after) return growth(before, after);
  const double ratio = static_cast<double>(after) / static_cast<double>(before);
  return format("{} ({:+.2f}%)", growth(before, after), 100 * (ratio - 1));
}

std::string size_or_dash(uint64_t size) { return size == 0 ? "-" : grouped_digits(size); }

std::string method_counts(const DiffTotals& totals) {
  std::string text;
  for (size_t kind = 0; kind < std::size(change_names); ++kind)
    text += format("{} {}, ", grouped_digits(totals.counts[kind]), change_names[kind]);
  return text + grouped_digits(totals.unchanged) + " unchanged";
}

// Empty if all code was compared.
std::string by_size_note(std::span<const FileDiff> files) {
  const auto found =
      std::ranges::find_if(files, [](const FileDiff& file) { return !file.why_by_size.empty(); });
  return found == files.end() ? "" : format("Compared by size only: {}.", found->why_by_size);
}

std::vector<FileChange> by_growth(std::span<const FileDiff> files) {
  std::vector<FileChange> all;
  for (const FileDiff& file : files) {
    for (const MethodChange& change : file.changes) all.push_back({&file, &change});
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const FileChange& one) { return std::abs(one.change->growth()); });
  return all;
}

std::vector<const FileDiff*> resized_most(std::span<const FileDiff> files, size_t count) {
  std::vector<const FileDiff*> resized;
  for (const FileDiff& file : files) {
    if (file.old_size != file.new_size) resized.push_back(&file);
  }
  std::ranges::stable_sort(resized, std::greater(), [](const FileDiff* file) {
    return std::max(file->old_size, file->new_size) - std::min(file->old_size, file->new_size);
  });
  resized.resize(std::min(count, resized.size()));
  return resized;
}

// In a code span nothing is markup but a backtick, and in a table a bar.
void write_markdown_code(std::string_view name, Text& out) {
  Text printable;
  printable << Printable{name};
  out << '`';
  for (const char c : printable.view()) {
    if (c == '|') out << (out.view().ends_with('\\') ? " \\" : "\\");
    out << (c == '`' ? '\'' : c);
  }
  out << '`';
}

std::string line_text(const DiffLine& line, Rva address) {
  Text text;
  if (address) text << format("{:>8x}  ", address.value);
  text << Printable{line.text};
  return text.str();
}

// Cuts or pads to a number of characters.
void write_column(std::string_view text, size_t width, Text& out) {
  size_t used = 0;
  for (const char c : text) {
    if ((c & 0xc0) != 0x80 && ++used > width) return;
    out << c;
  }
  out.pad_to(out.size() + width - used);
}

void write_unified(std::span<const DiffLine> lines, const Palette& palette, Text& out) {
  for (const DiffLine& line : lines) {
    if (line.side == Side::both) out << ' ';
    if (line.side == Side::before) out << palette.fault << '-';
    if (line.side == Side::after) out << palette.live << '+';
    out << line_text(line, line.side == Side::before ? line.old_address : line.new_address)
        << palette.reset << '\n';
  }
}

void write_side_by_side(std::span<const DiffLine> lines, size_t width, const Palette& palette,
                        Text& out) {
  const auto write_row = [&](const DiffLine* left, const DiffLine* right) {
    const bool same = left == right;
    out << (same ? "" : palette.fault);
    write_column(left != nullptr ? line_text(*left, left->old_address) : "", width, out);
    out << palette.reset
        << (same               ? "   "
            : left == nullptr  ? " > "
            : right == nullptr ? " < "
                               : " | ")
        << (same ? "" : palette.live);
    write_column(right != nullptr ? line_text(*right, right->new_address) : "", width, out);
    out.truncate(out.view().find_last_not_of(' ') + 1);
    out << palette.reset << '\n';
  };
  const auto take = [&](Side side) {
    const auto end =
        std::ranges::find_if(lines, [&](const DiffLine& line) { return line.side != side; });
    const std::span<const DiffLine> run(lines.begin(), end);
    lines = lines.subspan(run.size());
    return run;
  };
  while (!lines.empty()) {
    for (const DiffLine& line : take(Side::both)) write_row(&line, &line);
    const std::span<const DiffLine> left = take(Side::before);
    const std::span<const DiffLine> right = take(Side::after);
    for (size_t row = 0; row < std::max(left.size(), right.size()); ++row)
      write_row(row < left.size() ? &left[row] : nullptr,
                row < right.size() ? &right[row] : nullptr);
  }
}

}  // namespace

DiffTotals::DiffTotals(std::span<const FileDiff> files) {
  for (const FileDiff& file : files) {
    old_size += file.old_size;
    new_size += file.new_size;
    old_code_size += file.old_code_size;
    new_code_size += file.new_code_size;
    unchanged += file.unchanged;
    for (const MethodChange& change : file.changes) ++counts[static_cast<size_t>(change.change)];
    any_difference |= !file.changes.empty() || file.old_size == 0 || file.new_size == 0;
  }
}

void write_diff_text(std::span<const FileDiff> files, size_t top, const Palette& palette,
                     Text& out) {
  const auto write_row = [&](std::string_view state, const std::string& before,
                             const std::string& after, const std::string& moved) {
    out << format("{:<7} {:>11} {:>11} {:>11}  ", state, before, after, moved);
  };
  const auto write_heading = [&](std::string_view what) {
    out << palette.heading;
    write_row("", "old", "new", "growth");
    out << what << palette.reset << '\n';
  };
  const std::vector<FileChange> changes = by_growth(files);
  if (!changes.empty() && top > 0) {
    write_heading("method");
    for (const auto& [file, change] : std::span(changes).first(std::min(top, changes.size()))) {
      const uint32_t before = change->before.size();
      const uint32_t after = change->after.size();
      write_row(name_of(change->change), size_or_dash(before), size_or_dash(after),
                growth(before, after));
      out << Printable{change->name};
      if (files.size() > 1) out << "  " << palette.dim << Printable{file->name} << palette.reset;
      out << '\n';
    }
    if (changes.size() > top) out << "and " << grouped_digits(changes.size() - top) << " more\n";
    out << '\n';
  }
  const DiffTotals totals(files);
  if (files.size() > 1 && (totals.any_difference || totals.old_size != totals.new_size)) {
    write_heading("file");
    for (const FileDiff& file : files) {
      if (state_of(file) == "same") continue;
      write_row(state_of(file), size_or_dash(file.old_size), size_or_dash(file.new_size),
                growth(file.old_size, file.new_size));
      out << Printable{file.name} << '\n';
    }
    out << '\n';
  }
  const auto write_total = [&](std::string_view what, uint64_t before, uint64_t after) {
    out << format("{:<8} {} -> {} bytes, {}\n", what, grouped_digits(before), grouped_digits(after),
                  before == after ? "the same" : growth_and_share(before, after));
  };
  out << "Methods: " << method_counts(totals) << '\n';
  write_total("Code:", totals.old_code_size, totals.new_code_size);
  write_total(files.size() > 1 ? "Files:" : "File:", totals.old_size, totals.new_size);
  if (const std::string note = by_size_note(files); !note.empty()) out << note << '\n';
}

void write_diff_markdown(std::span<const FileDiff> files, size_t top, std::string_view verdict,
                         Text& out) {
  const auto write_sizes = [&](uint64_t before, uint64_t after) {
    out << format(" | {} | {} | {} |\n", size_or_dash(before), size_or_dash(after),
                  growth_and_share(before, after));
  };
  const DiffTotals totals(files);
  out << "### Compiled code\n\nMethods: " << method_counts(totals) << ".\n\n";
  if (const std::string note = by_size_note(files); !note.empty()) out << note << "\n\n";
  if (!verdict.empty()) out << "**" << verdict << "**\n\n";
  out << "| Bytes | Old | New | Growth |\n|---|--:|--:|--:|\n| Code";
  write_sizes(totals.old_code_size, totals.new_code_size);
  out << "| Total";
  write_sizes(totals.old_size, totals.new_size);
  if (files.size() > 1) {
    for (const FileDiff* file : resized_most(files, top)) {
      write_markdown_code(file->name, out << "| ");
      write_sizes(file->old_size, file->new_size);
    }
  }
  const std::vector<FileChange> changes = by_growth(files);
  if (changes.empty() || top == 0) return;
  out << "\n| Method | Change | Old | New | Growth |\n|---|---|--:|--:|--:|\n";
  for (const auto& [file, change] : std::span(changes).first(std::min(top, changes.size()))) {
    write_markdown_code(change->name, out << "| ");
    if (files.size() > 1) write_markdown_code(file->name, out << " in ");
    out << " | " << name_of(change->change);
    write_sizes(change->before.size(), change->after.size());
  }
  if (changes.size() > top) out << "\nAnd " << grouped_digits(changes.size() - top) << " more.\n";
}

void write_change_json(const FileDiff& file, const MethodChange& change,
                       std::span<const DiffLine> lines, Text& out) {
  Row row;
  row.add("name", change.name).add("change", name_of(change.change));
  row.add("old_size", change.before.size()).add("new_size", change.after.size());
  if (change.before.method != nullptr) row.add("old_address", change.before.method->address);
  if (change.after.method != nullptr) row.add("new_address", change.after.method->address);
  row.add("file", file.name);
  if (!file.why_by_size.empty()) row.add("by_size_only", true);
  std::vector<Row> listing;
  for (const DiffLine& line : lines) {
    Row& item = listing.emplace_back().add("text", line.text);
    if (line.side != Side::both)
      item.add("change", name_of(line.side == Side::before ? Change::removed : Change::added));
    if (line.old_address) item.add("old_address", line.old_address);
    if (line.new_address) item.add("new_address", line.new_address);
  }
  if (!listing.empty()) row.add("lines", std::move(listing));
  write_json_line(row, out);
}

void write_file_json(const FileDiff& file, Text& out) {
  Row row;
  row.add("name", file.name).add("change", state_of(file));
  row.add("old_size", file.old_size).add("new_size", file.new_size);
  row.add("old_code_size", file.old_code_size).add("new_code_size", file.new_code_size);
  const DiffTotals totals({&file, 1});
  for (size_t kind = 0; kind < std::size(change_names); ++kind)
    row.add(change_names[kind], totals.counts[kind]);
  row.add("unchanged", file.unchanged);
  if (!file.why_by_size.empty()) row.add("by_size_only", true);
  write_json_line(row, out);
}

void write_listing_diff(const MethodChange& change, std::span<const DiffLine> lines,
                        ListingDiffStyle style, const Palette& palette, Text& out) {
  out << palette.heading << Printable{change.name} << palette.reset
      << format("  {}, {} -> {} bytes\n", name_of(change.change), change.before.size(),
                change.after.size());
  const auto differs = [](const DiffLine& line) { return line.side != Side::both; };
  const size_t context = style.context;
  for (size_t end = 0;;) {
    const std::span<const DiffLine> rest = lines.subspan(end);
    size_t at = end + (std::ranges::find_if(rest, differs) - rest.begin());
    if (at == lines.size()) break;
    const size_t start = at - std::min(at, context);
    for (end = at; at < lines.size() && at <= end + 2 * context; ++at) {
      if (differs(lines[at])) end = at + 1;
    }
    end = std::min(end + context, lines.size());
    if (start > 0) out << palette.dim << "@@" << palette.reset << '\n';
    const std::span<const DiffLine> hunk = lines.subspan(start, end - start);
    if (style.width == 0) {
      write_unified(hunk, palette, out);
    } else {
      write_side_by_side(hunk, (style.width - 3) / 2, palette, out);
    }
  }
  out << '\n';
}

}  // namespace aotscope
