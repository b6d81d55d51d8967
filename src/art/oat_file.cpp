#include "art/oat_file.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"
#include "base/input.h"
#include "base/limits.h"
#include "dex/dex_file.h"

namespace aotscope::art {
namespace {

enum ClassKind : uint16_t { all_compiled, some_compiled, none_compiled };

BssKind bss_kind(unsigned index, unsigned count) {
  // Where there are five or more, types have three maps, by the access that was checked.
  const unsigned strings = count < 5 ? 2 : 4;
  if (index == 0) return BssKind::method;
  if (index < strings) return BssKind::type;
  return index == strings ? BssKind::string : BssKind::method_type;
}

std::vector<Trampoline> read_trampolines(Cursor& cursor, const Version& version) {
  std::vector<Trampoline> trampolines;
  const auto read = [&](std::string_view name, bool is_present = true) {
    const uint32_t offset = is_present ? cursor.u32() : 0;
    if (offset != 0) trampolines.push_back({name, offset});
  };
  read("interpreter_to_interpreter_bridge", version.has_interpreter_bridges());
  read("interpreter_to_compiled_code_bridge", version.has_interpreter_bridges());
  read("jni_dlsym_lookup_trampoline");
  read("jni_dlsym_lookup_critical_trampoline", version.has_critical_trampoline());
  read("quick_generic_jni_trampoline");
  read("quick_imt_conflict_trampoline");
  read("quick_resolution_trampoline");
  read("quick_to_interpreter_bridge");
  read("nterp_trampoline", version.has_nterp());
  return trampolines;
}

}  // namespace

std::optional<Rva> OatFile::find_header(const ElfFile& elf) {
  // An OAT file exports a dozen symbols, and a large library should not be searched.
  constexpr size_t most_symbols = 64;
  const ElfSymbols symbols = elf.dynamic_symbols();
  if (symbols.size() > most_symbols) return std::nullopt;
  const std::optional<ElfSymbol> symbol = symbols.find("oatdata");
  return symbol ? std::optional(symbol->address) : std::nullopt;
}

unsigned OatFile::version_number(Bytes header) {
  if (!header.chars().starts_with("oat\n")) header.fail(0, "it lacks its signature");
  const std::string_view digits = header.slice(4, 3).chars();
  unsigned number = 0;
  if (std::from_chars(digits.begin(), digits.end(), number).ptr != digits.end()) {
    header.fail(4, "the version is not a number");
  }
  return number;
}

OatFile::OatFile(const ElfFile& elf, Rva header, const Version& version)
    : elf_(&elf),
      version_(&version),
      cpu_(&cpu_of(elf.arch().value())),
      address_(header),
      data_(elf.memory().from(header, "OAT tables")) {
  constexpr size_t dex_count_field = 20;
  Cursor cursor(data_.named("OAT header"), dex_count_field);
  const uint32_t dex_count = cursor.u32();
  const uint32_t records_offset = version.has_record_offset() ? cursor.u32() : 0;
  if (version.reaches_other_dex_files()) cursor.skip(4);  // .bss maps of the boot class path
  if (version.has_base_offset()) cursor.skip(4);
  code_offset_ = cursor.u32();
  code_ = elf.memory().try_from(code_start()).named("OAT code");
  trampolines_ = read_trampolines(cursor, version);
  if (version.has_interpreter_bridges()) cursor.skip(12);  // the boot image's place and checksum
  settings_ = cursor.take(cursor.u32()).named("OAT key-value store");

  Cursor records(data_.named("OAT dex records"),
                 version.has_record_offset() ? records_offset : cursor.position());
  constexpr size_t least_record_size = 13;
  if (dex_count > Limits::components) cursor.fail("there are too many dex files");
  records_.resize(records.checked_count(dex_count, least_record_size));
  for (DexRecord& record : records_) record = read_record(records);
  measure_class_tables();
}

DexRecord OatFile::read_record(Cursor& cursor) const {
  constexpr size_t magic_size = 8;
  constexpr size_t sha1_size = 20;
  DexRecord record;
  record.location = cursor.take(cursor.u32()).chars();
  record.name = file_name(record.location);
  if (record.location.empty()) cursor.fail("a dex file has no location");
  if (version_->has_dex_signature()) cursor.skip(magic_size);
  record.checksum = cursor.u32();
  if (version_->has_dex_signature()) cursor.skip(sha1_size);
  record.dex_offset = cursor.u32();
  if (version_->has_inline_class_offsets()) {
    const dex::DexFile file(data_.from(record.dex_offset));
    record.class_offsets = cursor.take(uint64_t{file.class_count()} * 4);
    return record;
  }
  if (const uint32_t offset = cursor.u32()) record.class_offsets = data_.from(offset);
  cursor.skip(version_->has_record_offset() ? 8 : 4);  // a hash table of types, and layout hints
  for (unsigned index = 0; index < version_->bss_maps; ++index) {
    const uint32_t offset = cursor.u32();
    if (offset != 0) record.bss_maps.push_back({bss_kind(index, version_->bss_maps), offset});
  }
  return record;
}

// Only a dex file says how many classes it has, and it may be missing or costly to inflate. But the
// tables of class offsets follow each other, and the classes follow the last of them.
void OatFile::measure_class_tables() {
  const auto first = std::ranges::find_if(
      records_, [](const DexRecord& record) { return !record.class_offsets.empty(); });
  if (first == records_.end()) return;
  uint64_t end = data_.file_offset() + first->class_offsets.u32(0);
  uint32_t next_class = 0;
  for (auto record = records_.rbegin(); record != records_.rend(); ++record) {
    Bytes& offsets = record->class_offsets;
    if (offsets.empty()) continue;
    if (!version_->has_inline_class_offsets()) {
      offsets = offsets.named("OAT class offsets").slice(0, end - offsets.file_offset());
      end = offsets.file_offset();
    }
    record->next_class = next_class;
    if (record->class_count() > 0) next_class = offsets.u32(0);
  }
}

std::vector<std::pair<std::string_view, std::string_view>> OatFile::settings() const {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (Cursor cursor(settings_); !cursor.at_end();) {
    // Zeros pad the values that differ between builds, and the store itself.
    const std::string_view key = cursor.c_string();
    if (!key.empty()) pairs.emplace_back(key, cursor.c_string());
  }
  return pairs;
}

std::string_view OatFile::setting(std::string_view key) const {
  for (const auto& [name, value] : settings()) {
    if (name == key) return value;
  }
  return {};
}

OatClass OatFile::class_at(const DexRecord& record, uint32_t index) const {
  const uint64_t at = uint64_t{index} * 4;
  const uint32_t start = record.class_offsets.u32(at);
  const uint32_t next =
      index + 1 < record.class_count() ? record.class_offsets.u32(at + 4) : record.next_class;
  const Bytes rest = data_.named("OAT class").from(start);
  if (next != 0 && next <= start) rest.fail(0, "the classes are out of order");
  Cursor cursor(next == 0 ? rest : rest.slice(0, next - start));

  OatClass out{.status = cursor.read<int16_t>()};
  const uint16_t kind = cursor.u16();
  if (kind == none_compiled) return out;
  if (kind > none_compiled) cursor.fail("the class is of no known kind");
  const bool is_counted = version_->counts_class_methods();
  uint64_t count = is_counted || kind == some_compiled ? cursor.u32() : cursor.remaining() / 4;
  if (kind == some_compiled) {
    out.bitmap = cursor.take(is_counted ? align_up(count, 32) / 8 : count);
    count = 0;
    for (const uint8_t byte : out.bitmap.span()) count += std::popcount(byte);
  } else if (!is_counted && next == 0) {
    out.open_ended = true;
    const Bytes words = cursor.rest();
    const auto is_code = [&](uint64_t word) {
      return words.has(word * 4, 4) && words.u32(word * 4) - code_offset_ <= code_.size();
    };
    for (count = 0; is_code(count);) ++count;
  }
  out.code_offsets = cursor.take(count * 4);
  return out;
}

}  // namespace aotscope::art
