#include "tasks/dump.h"

#include "image/unwind_table.h"

namespace aotscope {
namespace {

template <typename Item, typename Describe>
void add_rows(std::string_view key, const std::vector<Item>& items, Row& out, Describe describe) {
  if (items.empty()) return;
  std::vector<Row> rows(items.size());
  for (size_t i = 0; i < items.size(); ++i) describe(items[i], rows[i]);
  out.add(key, std::move(rows));
}

void describe_unwind(const Image& image, const Method& method, Row& out) {
  UnwindTable table{.wants_codes = true};
  if (image.unwind_table(method, table)) describe_unwind_table(table, image.cpu(), out);
}

void describe_clauses(const Image& image, const Method& method, Row& out) {
  constexpr std::string_view kinds[] = {"catch", "filter", "finally", "fault"};
  std::vector<Clause> clauses;
  image.clauses(method, clauses);
  add_rows("clauses", clauses, out, [&](const Clause& clause, Row& row) {
    row.add("kind", kinds[static_cast<size_t>(clause.kind)]);
    row.add("try_start", HexOffset{clause.protected_range.start})
        .add("try_end", HexOffset{clause.protected_range.end});
    if (clause.kind == Clause::Kind::filter)
      row.add("filter_start", HexOffset{clause.filter_start});
    row.add("handler_start", HexOffset{clause.handler.start});
    if (clause.handler.end > clause.handler.start)
      row.add("handler_end", HexOffset{clause.handler.end});
    if (!clause.caught_type.empty()) row.add("type", clause.caught_type);
  });
}

void describe_bounds(const Image& image, const Method& method, Row& out) {
  constexpr std::string_view kinds[] = {"mapped", "unmapped", "prolog", "epilog"};
  const std::string_view key = image.identity().bytecode == Bytecode::dex ? "dex_pc" : "il_offset";
  std::vector<Bound> bounds;
  image.bounds(method, bounds);
  add_rows("bounds", bounds, out, [&](const Bound& bound, Row& row) {
    row.add("offset", HexOffset{bound.offset}).add("kind", kinds[static_cast<size_t>(bound.kind)]);
    if (bound.kind == Bound::Kind::mapped) row.add(key, HexOffset{bound.bytecode_offset});
    if ((bound.flags & Bound::stack_empty) != 0) row.add("stack_empty", true);
    if ((bound.flags & Bound::call) != 0) row.add("call", true);
    if ((bound.flags & Bound::async) != 0) row.add("async", true);
  });
}

void describe_variables(const Image& image, const Method& method, Row& out) {
  constexpr std::string_view kinds[] = {"argument", "local", "hidden", "unknown"};
  std::vector<Variable> variables;
  image.variables(method, variables);
  add_rows("variables", variables, out, [&](const Variable& variable, Row& row) {
    row.add("start", HexOffset{variable.range.start}).add("end", HexOffset{variable.range.end});
    row.add("kind", kinds[static_cast<size_t>(variable.kind)]);
    if (variable.kind != Variable::Kind::hidden) row.add("index", variable.index);
    row.add("location", variable.location);
    if (!variable.name.empty()) row.add("name", variable.name);
  });
}

}  // namespace

std::vector<Table> tables_of(const Image& image) {
  std::vector<Table> tables = image.tables();
  if (!image.identity().why_no_code.empty()) return tables;
  const auto add = [&](std::string_view name, std::string_view summary, auto describe) {
    tables.push_back({name, summary, {}, [&image, describe](const Method& method, Row& out) {
                        describe(image, method, out);
                      }});
  };
  add("unwind", "Each method's unwind codes, and the rules that they give a stack walk",
      describe_unwind);
  add("eh", "Each method's exception clauses", describe_clauses);
  add("bounds", "Each method's map from code to IL offsets or dex pcs", describe_bounds);
  add("vars", "Where each method's arguments and locals live", describe_variables);
  return tables;
}

}  // namespace aotscope
