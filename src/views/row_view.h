#pragma once

#include "base/row.h"
#include "base/text.h"
#include "views/palette.h"

namespace aotscope {

// `"key":value` for each field, with commas between and no braces around.
void write_json_fields(const Row& row, Text& out);
// One object on one line.
void write_json_line(const Row& row, Text& out);

// A value as text, on one line.
void write_value(const Row::Value& value, Text& out);
// The line above one of several parts of the output, such as a bundle's assemblies.
void write_title(std::string_view title, const Palette& palette, Text& out);
// A field to a line. A list of rows becomes an indented table.
void write_record(const Row& row, const Palette& palette, Text& out);

// Aligned columns under their names. Rows need not all have the same fields. A long table may be
// written in several calls: the names are repeated only when the columns have had to change.
class TableColumns {
 public:
  void write(const std::vector<Row>& rows, const Palette& palette, size_t indent, Text& out);

 private:
  struct Column {
    std::string_view key;
    size_t width;
  };

  bool widen_for(const std::vector<Row>& rows);

  std::vector<Column> columns_;
};

void write_table(const std::vector<Row>& rows, const Palette& palette, size_t indent, Text& out);

}  // namespace aotscope
