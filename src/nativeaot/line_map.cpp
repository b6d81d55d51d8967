#include "nativeaot/line_map.h"

#include <algorithm>

namespace aotscope::nativeaot {

namespace {

// An offset for each document, then their paths, with nothing between them. A damaged offset gives
// an empty path, which only the methods that use it suffer from.
std::vector<SourceFile> read_documents(Bytes section) {
  std::vector<SourceFile> documents;
  uint64_t table_end = section.size();
  uint64_t bytes_left = section.size();  // so that overlapping paths cannot multiply
  for (uint64_t at = 0; at + 4 <= table_end; at += 4) {
    const uint32_t start = section.u32(at);
    SourceFile& document = documents.emplace_back();
    if (start < at + 4 || start >= section.size()) continue;
    table_end = std::min<uint64_t>(table_end, start);
    const std::string_view rest = section.clipped(start, bytes_left).chars();
    document.path = rest.substr(0, rest.find('\0'));
    bytes_left -= document.path.size();
  }
  return documents;
}

}  // namespace

const LineMap::Index& LineMap::index() const {
  return index_.get([&] {
    Index index;
    const ReferenceTable references = module_.references();
    module_.hash_table(SectionId::line_numbers).for_each([&](Cursor entry) {
      const Rva method = references.read(entry);
      index.entries.push_back({method, entry.position()});
    });
    std::ranges::sort(index.entries, {}, &Entry::method);

    index.documents = read_documents(module_.section_bytes(SectionId::line_documents));
    return index;
  });
}

void LineMap::rows(const Method& method, std::vector<SourceRow>& out) const {
  debug_file_.rows(method, out);
  if (!out.empty() || module_.header().section(SectionId::line_numbers).size == 0) return;
  const auto& [entries, documents] = index();
  const auto entry = std::ranges::lower_bound(entries, method.address, {}, &Entry::method);
  if (entry == entries.end() || entry->method != method.address) return;

  Cursor cursor(module_.section_bytes(SectionId::line_numbers), entry->position);
  const uint32_t count = cursor.checked_count(clr::read_native_unsigned(cursor), 2);
  const auto next = [&] { return static_cast<uint32_t>(clr::read_native_signed(cursor)); };
  uint32_t document = next();
  SourceRow row;
  for (uint32_t i = 0; i < count; ++i) {
    uint32_t step = next();
    if (step == 0 && i > 0) {
      document = next();
      step = next();
    }
    if (document >= documents.size() || documents[document].path.empty()) {
      cursor.fail("no such document");
    }
    if (step > method.size - row.offset || i > method.size) {
      cursor.fail("a line lies outside its method");
    }
    row.offset += step;
    row.span.file = &documents[document];
    row.span.line += next();
    out.push_back(row);
  }
}

std::optional<std::string_view> LineMap::text_of(const SourceFile& file) const {
  // The program's own documents have no checksum to recognise a file by.
  const auto is_file = [&](const SourceFile& document) { return &document == &file; };
  if (index_.ready() && std::ranges::any_of(index().documents, is_file)) return std::nullopt;
  return debug_file_.text_of(file);
}

}  // namespace aotscope::nativeaot
