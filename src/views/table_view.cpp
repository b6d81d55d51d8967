#include "views/table_view.h"

#include "base/escape.h"
#include "views/method_view.h"
#include "views/row_view.h"

namespace aotscope {
namespace {

constexpr size_t flush_size = 64 << 10;

bool has_lists(const Row& row) {
  return std::ranges::any_of(row.fields(), [](const Field& field) {
    return std::holds_alternative<std::vector<Row>>(field.value);
  });
}

// Each list of rows as a table, under its name if there are several.
void write_lists(const Row& row, const Palette& palette, Text& out) {
  const auto is_list = [](const Field& field) {
    return std::holds_alternative<std::vector<Row>>(field.value);
  };
  const bool several = std::ranges::count_if(row.fields(), is_list) > 1;
  for (const Field& field : row.fields()) {
    if (!is_list(field)) continue;
    if (several) out << "  " << palette.label << field.key << palette.reset << '\n';
    write_table(std::get<std::vector<Row>>(field.value), palette, several ? 4 : 2, out);
  }
  out << '\n';
}

// A row that holds lists is a heading above them.
void write_section(const Row& row, const Palette& palette, Text& out) {
  out << palette.heading;
  for (const Field& field : row.fields()) {
    if (std::holds_alternative<std::vector<Row>>(field.value)) continue;
    write_value(field.value, out << (&field == row.fields().data() ? "" : "  "));
  }
  write_lists(row, palette, out << palette.reset << '\n');
}

void print_json_rows(const Table& table, std::string_view opening, Text& text, Output& output) {
  table.rows([&](const Row& row) {
    text << opening << (row.fields().empty() ? "" : ",");
    write_json_fields(row, text);
    text << "}\n";
    if (text.size() < flush_size) return;
    output.write(text.view());
    text.clear();
  });
}

// Columns are measured a page at a time, so that memory does not grow with the table.
class PagePrinter {
 public:
  PagePrinter(const Palette& palette, Text& text, Output& output)
      : palette_(palette), text_(text), output_(output) {}

  void add(const Row& row) {
    constexpr size_t rows_per_page = 2000;
    if (has_lists(row)) {
      finish_page();
      write_section(row, palette_, text_);
    } else {
      page_.push_back(row);
      if (page_.size() == rows_per_page) finish_page();
    }
    if (text_.size() < flush_size) return;
    output_.write(text_.view());
    text_.clear();
  }

  void finish_page() {
    columns_.write(page_, palette_, 0, text_);
    page_.clear();
  }

 private:
  const Palette& palette_;
  Text& text_;
  Output& output_;
  TableColumns columns_;
  std::vector<Row> page_;
};

void print_method_rows(const Table& table, std::string_view opening, const Selection& selection,
                       const ViewOptions& options, Diagnostics& diagnostics, Output& output) {
  print_methods(selection, options.jobs, diagnostics, output, [&]() -> MethodPrinter {
    return [&](const Method& method, std::string_view name, Text& out) {
      Row row;
      table.method_rows(method, row);
      if (row.fields().empty()) return;
      if (options.json) {
        write_method_fields(selection.image(), method, name, out << opening << ',');
        write_json_fields(row, out << ',');
        out << "}\n";
      } else {
        write_method_heading(selection.image(), method, name, options.palette, out);
        write_lists(row, options.palette, out);
      }
    };
  });
}

}  // namespace

void print_table(const Table& table, const Selection& selection, bool with_path,
                 const ViewOptions& options, Diagnostics& diagnostics, Output& output) {
  const std::string& path = selection.image().identity().path;
  Text opening;
  opening << R"({"table":)" << JsonString{table.name};
  if (with_path) opening << R"(,"path":)" << JsonString{path};
  if (table.method_rows) {
    diagnostics.attempt(path, [&] {
      print_method_rows(table, opening.view(), selection, options, diagnostics, output);
    });
    return;
  }
  Text text;
  if (options.json) {
    diagnostics.attempt(path, [&] { print_json_rows(table, opening.view(), text, output); });
  } else {
    PagePrinter pages(options.palette, text, output);
    diagnostics.attempt(path, [&] { table.rows([&](const Row& row) { pages.add(row); }); });
    pages.finish_page();
  }
  output.write(text.view());
}

}  // namespace aotscope
