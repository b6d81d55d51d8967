#include "views/row_view.h"

#include "base/escape.h"
#include "base/overloaded.h"

namespace aotscope {
namespace {

template <typename Items, typename Write>
void join(const Items& items, std::string_view separator, Text& out, Write write) {
  for (const auto& item : items) {
    if (&item != items.data()) out << separator;
    write(item);
  }
}

void write_json_object(const Row& row, Text& out) {
  out << '{';
  write_json_fields(row, out);
  out << '}';
}

void write_json_value(const Row::Value& value, Text& out) {
  std::visit(Overloaded{
                 [&](bool flag) { out << (flag ? "true" : "false"); },
                 [&](int64_t number) { out << number; },
                 [&](Hex hex) { out << '"' << hex << '"'; },
                 [&](HexOffset offset) { out << offset.value; },
                 [&](const std::string& text) { out << JsonString{text}; },
                 [&](const std::vector<std::string>& texts) {
                   join(texts, ",", out << '[', [&](auto& text) { out << JsonString{text}; });
                   out << ']';
                 },
                 [&](const std::vector<Row>& rows) {
                   join(rows, ",", out << '[', [&](auto& row) { write_json_object(row, out); });
                   out << ']';
                 },
             },
             value);
}

void write_key(std::string_view key, Text& out) {
  for (const char c : key) out << (c == '_' ? ' ' : c);
}

}  // namespace

void write_json_fields(const Row& row, Text& out) {
  join(row.fields(), ",", out, [&](const Field& field) {
    write_json_value(field.value, out << '"' << field.key << "\":");
  });
}

void write_json_line(const Row& row, Text& out) {
  write_json_object(row, out);
  out << '\n';
}

void write_value(const Row::Value& value, Text& out) {
  const auto write_inline = [&](const Row& row) {
    join(row.fields(), " ", out,
         [&](const Field& field) { write_value(field.value, out << field.key << '='); });
  };
  std::visit(Overloaded{
                 [&](bool flag) { out << (flag ? "yes" : "no"); },
                 [&](int64_t number) { out << number; },
                 [&](Hex hex) { out << hex; },
                 [&](HexOffset offset) { out << Hex{offset.value}; },
                 [&](const std::string& text) { out << Printable{text}; },
                 [&](const std::vector<std::string>& texts) {
                   join(texts, ", ", out, [&](auto& text) { out << Printable{text}; });
                 },
                 [&](const std::vector<Row>& rows) { join(rows, "; ", out, write_inline); },
             },
             value);
}

void write_title(std::string_view title, const Palette& palette, Text& out) {
  out << palette.heading << "== " << Printable{title} << palette.reset << '\n';
}

void write_record(const Row& row, const Palette& palette, Text& out) {
  size_t key_width = 0;
  for (const Field& field : row.fields()) key_width = std::max(key_width, field.key.size());
  for (const Field& field : row.fields()) {
    write_key(field.key, out << palette.label);
    out << palette.reset;
    if (const auto* rows = std::get_if<std::vector<Row>>(&field.value)) {
      write_table(*rows, palette, 2, out << '\n');
    } else {
      out.pad_to(out.size() + key_width - field.key.size() + 2);
      write_value(field.value, out);
      out << '\n';
    }
  }
}

// A new key goes after the key that precedes it in its row, so optional fields keep their place.
bool TableColumns::widen_for(const std::vector<Row>& rows) {
  // One long name should not push every later column off the screen.
  constexpr size_t widest = 48;
  bool changed = false;
  Text cell;
  for (const Row& row : rows) {
    auto next = columns_.begin();
    for (const Field& field : row.fields()) {
      auto column = std::ranges::find(columns_, field.key, &Column::key);
      if (column == columns_.end()) {
        column = columns_.insert(next, {field.key, field.key.size()});
        changed = true;
      }
      next = column + 1;
      if (column->width >= widest) continue;
      cell.clear();
      write_value(field.value, cell);
      if (cell.size() <= column->width) continue;
      column->width = std::min(cell.size(), widest);
      changed |= next != columns_.end();
    }
  }
  return changed;
}

void TableColumns::write(const std::vector<Row>& rows, const Palette& palette, size_t indent,
                         Text& out) {
  // A cell pads only when another follows it, so no line ends in spaces.
  const auto write_line = [&](auto has_cell, auto write_cell) {
    size_t start = out.size() + indent;
    for (const Column& column : columns_) {
      if (has_cell(column)) {
        out.pad_to(start);
        write_cell(column);
      }
      start = std::max(start + column.width, out.size()) + 2;
    }
  };
  if (widen_for(rows)) {
    out << palette.dim;
    write_line([](const Column&) { return true; }, [&](const Column& c) { write_key(c.key, out); });
    out << palette.reset << '\n';
  }
  for (const Row& row : rows) {
    const Row::Value* value = nullptr;
    write_line([&](const Column& c) { return (value = row.find(c.key)) != nullptr; },
               [&](const Column&) { write_value(*value, out); });
    out << '\n';
  }
}

void write_table(const std::vector<Row>& rows, const Palette& palette, size_t indent, Text& out) {
  TableColumns().write(rows, palette, indent, out);
}

}  // namespace aotscope
