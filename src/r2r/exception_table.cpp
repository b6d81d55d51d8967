#include "r2r/exception_table.h"

#include "base/limits.h"
#include "clr/exception_clause.h"

namespace aotscope::r2r {
namespace {

struct StoredRow {
  uint32_t method;
  uint32_t clauses;
};

// From .NET 11, in place of a token for System.Exception.
constexpr uint32_t catches_any_exception = 0x20;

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

void ExceptionTable::read(uint32_t function, const Method& method, const Modules& modules,
                          std::vector<Clause>& out) const {
  out.clear();
  const uint32_t row = row_of_function_[function];
  if (row == 0) return;
  const uint32_t start = rows_.read<StoredRow>((row - 1) * sizeof(StoredRow)).clauses;
  const uint32_t size = rows_.read<StoredRow>(row * sizeof(StoredRow)).clauses - start;
  if (size > Limits::method_table_bytes(method.code_length())) {
    rows_.fail(row * sizeof(StoredRow), "a method has far more clauses than code");
  }
  for (Cursor cursor(file_.memory().slice(Rva(start), size, "exception clauses"));
       cursor.remaining() >= sizeof(clr::StoredClause);) {
    const auto stored = cursor.read<clr::StoredClause>();
    std::optional<Clause> decoded = stored.decode();
    if (!decoded) continue;
    Clause& clause = out.emplace_back(std::move(*decoded));
    if (clause.kind != Clause::Kind::typed_catch) continue;
    if ((stored.flags & catches_any_exception) != 0) {
      clause.caught_type = "System.Exception";
    } else if (stored.type_or_filter != 0 && !modules.is_manifest(method.module)) {
      file_.attempt([&] {
        Text name;
        clr::TypeTree tree;
        clr::Speller(modules, tree, name)
            .type(tree.add_token(method.module, clr::Token::of(stored.type_or_filter)));
        clause.caught_type = name.view();
      });
    }
  }
}

}  // namespace aotscope::r2r
