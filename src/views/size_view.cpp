#include "views/size_view.h"

#include "base/escape.h"
#include "base/format.h"

namespace aotscope {
namespace {

using Path = std::vector<const SizeNode*>;

std::string_view name_of(SizeLevel level) { return size_level_names[static_cast<size_t>(level)]; }

template <typename Visit>
void for_each_row(const SizeNode& node, Path& path, const Visit& visit) {
  for (const SizeNode& row : node.children) {
    path.push_back(&row);
    visit(row);
    for_each_row(row, path, visit);
    path.pop_back();
  }
}

// A spreadsheet runs a cell that starts like a formula, even in quotes or after blanks.
void write_csv_cell(std::string_view name, Text& out) {
  Text printable;
  printable << Printable{name};
  const size_t first = printable.view().find_first_not_of(' ');
  out << '"';
  if (first != std::string_view::npos && printable.view().find_first_of("=+-@", first) == first)
    out << '\'';
  for (const char c : printable.view()) c == '"' ? out << "\"\"" : out << c;
  out << '"';
}

}  // namespace

std::string grouped_digits(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, 1, ',');
  return digits;
}

void write_size_text(const SizeNode& file, std::span<const SizeLevel> levels,
                     const Palette& palette, Text& out) {
  const size_t width = std::max<size_t>(grouped_digits(file.bytes).size(), 5);
  out << palette.heading << format("{:>{}}   share   bodies  ", "bytes", width);
  for (const SizeLevel& level : levels)
    out << (&level == levels.data() ? "" : " > ") << name_of(level);
  out << palette.reset << '\n';
  const auto write_row = [&](const SizeNode& row, size_t depth, std::string_view color) {
    const double share = 100 * static_cast<double>(row.bytes) / static_cast<double>(file.bytes);
    out << format("{:>{}}  {:5.1f}%  {:>7}  ", grouped_digits(row.bytes), width, share,
                  row.bodies > 0 ? grouped_digits(row.bodies) : "");
    out.pad_to(out.size() + 2 * depth);
    out << color << Printable{row.name} << palette.reset << '\n';
  };
  Path path;
  for_each_row(file, path, [&](const SizeNode& row) {
    write_row(row, path.size() - 1,
              row.name.starts_with('[') ? palette.dim
              : row.children.empty()    ? std::string_view()
                                        : palette.type);
  });
  write_row(file, 0, palette.heading);
}

void write_size_json(const SizeNode& file, std::span<const SizeLevel> levels, Text& out) {
  Path path;
  for_each_row(file, path, [&](const SizeNode& row) {
    if (!row.children.empty()) return;
    out << "{\"name\":" << JsonString{row.name} << ",\"bytes\":" << row.bytes
        << ",\"bodies\":" << row.bodies;
    for (size_t depth = 0; depth < path.size(); ++depth)
      out << ",\"" << name_of(levels[depth]) << "\":" << JsonString{path[depth]->name};
    out << "}\n";
  });
}

void write_size_csv(const SizeNode& file, std::span<const SizeLevel> levels, Text& out) {
  for (const SizeLevel level : levels) out << name_of(level) << ',';
  out << "bytes,bodies\n";
  Path path;
  for_each_row(file, path, [&](const SizeNode& row) {
    if (!row.children.empty()) return;
    for (size_t depth = 0; depth < levels.size(); ++depth) {
      if (depth < path.size()) write_csv_cell(path[depth]->name, out);
      out << ',';
    }
    out << row.bytes << ',' << row.bodies << '\n';
  });
}

}  // namespace aotscope
