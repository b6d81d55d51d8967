// A portable PDB is ECMA-335 metadata with tables of its own. MethodDebugInformation has a row for
// each method of the assembly, in the same order, whose blob is the method's sequence points as
// differences from one to the next. Document names the source files, LocalScope and LocalVariable
// the locals. All else, such as embedded source, is a CustomDebugInformation row named by a GUID.

#include "base/error.h"
#include "clr/metadata_tables.h"
#include "container/pe.h"
#include "debuginfo/il_pdb.h"
#include "debuginfo/source_link.h"

namespace aotscope {
namespace {

using clr::Column;
using clr::read_compressed;
using clr::read_compressed_signed;
using clr::TableId;
using clr::Token;

namespace column {
constexpr Column document_name{TableId::document, 0};
constexpr Column document_hash_algorithm{TableId::document, 1};
constexpr Column document_hash{TableId::document, 2};
constexpr Column method_document{TableId::method_debug_information, 0};
constexpr Column method_points{TableId::method_debug_information, 1};
constexpr Column scope_method{TableId::local_scope, 0};
constexpr Column scope_variables{TableId::local_scope, 2};
constexpr Column scope_start{TableId::local_scope, 4};
constexpr Column scope_length{TableId::local_scope, 5};
constexpr Column variable_attributes{TableId::local_variable, 0};
constexpr Column variable_slot{TableId::local_variable, 1};
constexpr Column variable_name{TableId::local_variable, 2};
constexpr Column custom_parent{TableId::custom_debug_information, 0};
constexpr Column custom_kind{TableId::custom_debug_information, 1};
constexpr Column custom_value{TableId::custom_debug_information, 2};
}  // namespace column

constexpr std::string_view embedded_source_kind = "0e8a571b-6926-466e-b4ad-8ab04611f5fe";
constexpr std::string_view source_link_kind = "cc110556-a091-4d38-9fec-25ab9a351a6a";

class PortablePdb final : public IlPdb {
 public:
  PortablePdb(Input file, std::string needed_by, Environment environment)
      : file_(std::move(file)),
        tables_(file_.bytes.named("portable PDB")),
        documents_(std::move(needed_by), environment),
        files_(tables_.row_count(TableId::document)) {}

  void sequence_points(uint32_t token, std::vector<SourceRow>& out) const override;
  std::vector<LocalName> locals(uint32_t token) const override;

 private:
  const SourceFile* document(uint32_t row) const;
  std::string document_path(uint32_t row) const;
  Bytes custom_information(Token parent, std::string_view kind) const;

  Input file_;
  clr::MetadataTables tables_;
  Documents documents_;
  FileSlots files_;
  Lazy<SourceLink> source_link_;
};

void PortablePdb::sequence_points(uint32_t token, std::vector<SourceRow>& out) const {
  out.clear();
  const auto [table, row] = Token::of(token);
  if (table != TableId::method_def ||
      row - 1 >= tables_.row_count(TableId::method_debug_information)) {
    return;
  }
  Cursor blob(tables_.blob(column::method_points, row).named("sequence points"));
  if (blob.at_end()) return;
  read_compressed(blob);  // the signature of the locals
  uint32_t document_row = tables_.cell(column::method_document, row);
  if (document_row == 0) document_row = read_compressed(blob);

  uint32_t offset = 0;
  uint32_t line = 0;
  uint32_t first_column = 0;
  for (bool is_first = true; !blob.at_end(); is_first = false) {
    const uint32_t step = read_compressed(blob);
    if (step == 0 && !is_first) {
      document_row = read_compressed(blob);
      continue;
    }
    if (step > UINT32_MAX - offset) blob.fail("an IL offset is out of range");
    offset += step;
    const uint32_t height = read_compressed(blob);
    const uint32_t width = height == 0 ? read_compressed(blob) : read_compressed_signed(blob);
    if (height == 0 && width == 0) continue;  // hidden
    line += line == 0 ? read_compressed(blob) : read_compressed_signed(blob);
    first_column += out.empty() ? read_compressed(blob) : read_compressed_signed(blob);
    if (line == 0 || line == hidden_line) blob.fail("a visible point has no line");
    out.push_back(
        {offset,
         {document(document_row), line, first_column, line + height, first_column + width}});
  }
}

std::vector<LocalName> PortablePdb::locals(uint32_t token) const {
  constexpr uint32_t debugger_hidden = 1;
  std::vector<LocalName> locals;
  const clr::RowRange scopes = tables_.equal_rows(column::scope_method, Token::of(token).row);
  for (uint32_t scope = scopes.first; scope < scopes.end; ++scope) {
    const uint32_t start = tables_.cell(column::scope_start, scope);
    const OffsetRange range{start, start + tables_.cell(column::scope_length, scope)};
    const clr::RowRange rows =
        tables_.list(column::scope_variables, scope, TableId::local_variable);
    for (uint32_t row = rows.first; row < rows.end; ++row) {
      if ((tables_.cell(column::variable_attributes, row) & debugger_hidden) != 0) continue;
      locals.push_back({range, tables_.cell(column::variable_slot, row),
                        tables_.string(column::variable_name, row)});
    }
    if (locals.size() > tables_.row_count(TableId::local_variable)) {
      throw_damaged("the scopes of method {:#010x} share their variables", token);
    }
  }
  return locals;
}

const SourceFile* PortablePdb::document(uint32_t row) const {
  const SourceFile* file = files_.get(row - 1, [&] {
    DocumentRecord record{
        .path = document_path(row),
        .checksum = {Checksum::kind_of(tables_.guid(column::document_hash_algorithm, row)),
                     tables_.blob(column::document_hash, row)},
        .embedded = custom_information({TableId::document, row}, embedded_source_kind)};
    const SourceLink& link = source_link_.get(
        [&] { return SourceLink(custom_information({TableId::module, 1}, source_link_kind)); });
    record.url = link.url_of(record.path);
    return documents_.add(std::move(record));
  });
  if (file == nullptr) throw_damaged("a sequence point names the missing document {}", row);
  return file;
}

// A separator, then the parts of the path as blobs, so that folders are stored once.
std::string PortablePdb::document_path(uint32_t row) const {
  Cursor name(tables_.blob(column::document_name, row).named("document name"));
  const auto separator = static_cast<char>(name.u8());
  std::string path;
  for (bool is_first = true; !name.at_end(); is_first = false) {
    if (!is_first && separator != '\0') path += separator;
    path += tables_.blob_at(read_compressed(name)).chars();
    if (path.size() > longest_path || name.position() > longest_path) name.fail("is too long");
  }
  return path;
}

Bytes PortablePdb::custom_information(Token parent, std::string_view kind) const {
  const clr::RowRange rows = tables_.equal_rows(
      column::custom_parent,
      clr::encode_coded_index(clr::CodedIndex::has_custom_debug_information, parent));
  for (uint32_t row = rows.first; row < rows.end; ++row) {
    if (tables_.guid(column::custom_kind, row).text() == kind) {
      return tables_.blob(column::custom_value, row);
    }
  }
  return {};
}

}  // namespace

std::optional<std::string> portable_pdb_mismatch(Bytes file, const CodeView& wanted) {
  const clr::MetadataTables tables(file.named("portable PDB"));
  const Bytes id = tables.pdb_id();
  if (tables.is_cut_short()) return "it is cut short";
  if (id.empty()) return "it is metadata, but not a PDB";
  const Guid guid = id.read<Guid>(0);
  // A PDB that was converted from the Windows format keeps only the GUID.
  if (guid == wanted.guid && (!wanted.portable || id.u32(16) == wanted.stamp)) return std::nullopt;
  return format("it is of another build (id {}-{:08x}, not {}-{:08x})", guid.text(), id.u32(16),
                wanted.guid.text(), wanted.stamp);
}

std::unique_ptr<IlPdb> open_portable_pdb(Input file, std::string needed_by,
                                         Environment environment) {
  return std::make_unique<PortablePdb>(std::move(file), std::move(needed_by), environment);
}

}  // namespace aotscope
