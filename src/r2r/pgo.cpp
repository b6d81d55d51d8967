// Profile data is a hash table keyed by method signature. A method's data is a stream of signed
// numbers: each record is a mask of the fields that differ from the last record's, the differences,
// and then `count` values, each also as a difference from the last value of its type.

#include <array>

#include "r2r/fixup.h"
#include "r2r/member_signature.h"
#include "r2r/tables.h"

namespace aotscope::r2r {
namespace {

enum ValueType : uint64_t { no_values, four_bytes, eight_bytes, type_handles, method_handles };

// Arithmetic on these wraps, so they are unsigned until they are printed.
uint64_t read_number(Cursor& cursor) {
  constexpr uint8_t four_bytes_follow = 0xc0;
  if (cursor.peek() < four_bytes_follow) return clr::read_compressed_signed(cursor);
  if (cursor.u8() == four_bytes_follow)
    return static_cast<int32_t>(__builtin_bswap32(cursor.u32()));
  return __builtin_bswap64(cursor.u64());
}

std::string kind_name(uint64_t kind) {
  constexpr std::string_view names[] = {
      "",           "block count", "histogram count",       "histogram",      "version", "runs",
      "edge count", "likely",      "value histogram count", "value histogram"};
  const uint64_t number = kind >> 6;
  if (number == 0 || number >= std::size(names)) return format("{:#x}", kind);
  const uint64_t type = kind & 15;
  return format("{}{}", names[number],
                type == type_handles     ? " types"
                : type == method_handles ? " methods"
                                         : "");
}

// A handle is an import cell: its section in the low four bits, and all four set for "unknown".
std::string handle_name(const R2rImage& image, uint64_t handle) {
  const ImportCell cell{static_cast<uint32_t>(handle & 15), static_cast<uint32_t>(handle >> 4)};
  if (handle == 0) return "none";
  if (cell.section == 15) return "unknown";
  return fixup_subject(image.imports().signature_of(cell), image.modules());
}

std::vector<Row> read_records(const R2rImage& image, Cursor cursor) {
  std::array<uint64_t, 4> fields{};
  const auto& [il_offset, kind, count, other] = fields;
  std::array<uint64_t, method_handles + 1> last_values{};
  std::vector<Row> records;
  while (true) {
    const uint64_t changed = read_number(cursor);
    for (size_t i = 0; i < fields.size(); ++i) {
      if ((changed >> i & 1) != 0) fields[i] += read_number(cursor);
    }
    if (kind == 0) return records;
    const uint64_t type = kind & 15;
    if (type > method_handles) cursor.fail("unknown type of profile value");

    Row& record = records.emplace_back();
    record.add("il_offset", il_offset).add("kind", kind_name(kind)).add("other", other);
    if (type == no_values) continue;
    std::vector<std::string> values(cursor.checked_count(count));
    uint64_t& last = last_values[std::max<uint64_t>(type, eight_bytes)];
    for (std::string& value : values) {
      last += read_number(cursor);
      value = type >= type_handles ? handle_name(image, last)
                                   : std::to_string(static_cast<int64_t>(last));
    }
    record.add("values", std::move(values));
  }
}

Row read_method_data(const R2rImage& image, Cursor cursor) {
  Text name;
  clr::TypeTree tree;
  clr::Speller speller(image.modules(), tree, name);
  const auto signature = MethodSignature::read_key(cursor, image.modules().default_module(), tree);
  signature.spell(speller, name);
  Row row;
  if (signature.method.token.table == clr::TableId::method_def) {
    row.add_token("token", signature.method.token.value());
  }
  row.add("name", name.view());

  // Below the version, two bits: 3 says that a distance back to identical data follows.
  const uint32_t packed = clr::read_native_unsigned(cursor);
  const uint64_t here = cursor.position();
  if ((packed & 3) == 3) cursor.seek(here - clr::read_native_unsigned(cursor));
  return std::move(row.add("records", read_records(image, cursor)));
}

}  // namespace

void list_pgo_data(const R2rImage& image, const RowSink& sink) {
  const Bytes section = image.file().section(SectionId::pgo_data);
  if (section.empty()) return;
  clr::NativeHashtable(section).for_each_as_stored(
      [&](Cursor cursor) { image.file().attempt([&] { sink(read_method_data(image, cursor)); }); });
}

}  // namespace aotscope::r2r
