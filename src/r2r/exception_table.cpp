#include "r2r/exception_table.h"

namespace aotscope::r2r {
namespace {

struct StoredRow {
  uint32_t method;
  uint32_t clauses;
};

struct StoredClause {
  enum Flag : uint32_t { filter = 1, finally = 2, fault = 4, catches_any_exception = 0x20 };

  uint32_t flags;
  OffsetRange protected_range;
  OffsetRange handler;
  uint32_t type_or_filter;
};

}  // namespace

ExceptionTable::ExceptionTable(const ImageFile& file, const RuntimeFunctions& functions)
    : file_(file),
      rows_(file.section(SectionId::exception_info)),
      row_of_function_(functions.size()) {
  for (uint32_t row = 1; rows_.has(row * sizeof(StoredRow), sizeof(StoredRow)); ++row) {
    const Rva start =
        file.code_address(rows_.read<StoredRow>((row - 1) * sizeof(StoredRow)).method);
    const std::optional<uint32_t> function = functions.last_from(start);
    if (function && functions.start(*function) == start) {
      row_of_function_[*function] = row;
    } else {
      strays_.push_back(start);
    }
  }
}

void ExceptionTable::read(uint32_t function, const Modules& modules, uint32_t module,
                          std::vector<Clause>& out) const {
  out.clear();
  const uint32_t row = row_of_function_[function];
  if (row == 0) return;
  const uint32_t start = rows_.read<StoredRow>((row - 1) * sizeof(StoredRow)).clauses;
  const uint32_t size = rows_.read<StoredRow>(row * sizeof(StoredRow)).clauses - start;
  for (Cursor cursor(file_.memory().slice(Rva(start), size, "exception clauses"));
       cursor.remaining() >= sizeof(StoredClause);) {
    const auto stored = cursor.read<StoredClause>();
    // Older compilers mark each inline copy of a finally block with a clause that protects nothing.
    if (stored.protected_range.start == stored.protected_range.end) continue;
    Clause& clause = out.emplace_back(
        Clause{.protected_range = stored.protected_range, .handler = stored.handler});
    if ((stored.flags & StoredClause::filter) != 0) {
      clause.kind = Clause::Kind::filter;
      clause.filter_start = stored.type_or_filter;
    } else if ((stored.flags & (StoredClause::finally | StoredClause::fault)) != 0) {
      clause.kind =
          (stored.flags & StoredClause::fault) != 0 ? Clause::Kind::fault : Clause::Kind::finally;
    } else if ((stored.flags & StoredClause::catches_any_exception) != 0) {
      clause.caught_type = "System.Exception";
    } else if (stored.type_or_filter != 0 && !modules.is_manifest(module)) {
      file_.attempt([&] {
        Text name;
        clr::TypeTree tree;
        clr::Speller(modules, tree, name)
            .type(tree.add_token(module, clr::Token::of(stored.type_or_filter)));
        clause.caught_type = name.view();
      });
    }
  }
}

}  // namespace aotscope::r2r
