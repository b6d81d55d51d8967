#include "debuginfo/pdb_file.h"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "base/error.h"
#include "container/pe.h"

namespace aotscope {
namespace {

constexpr uint32_t info_stream = 1;
constexpr uint32_t dbi_stream = 3;
constexpr uint64_t dbi_header_size = 64;
constexpr uint64_t module_header_size = 64;
constexpr uint16_t no_stream = 0xffff;

}  // namespace

std::optional<std::string> PdbFile::mismatch(Bytes file, const CodeView& wanted) {
  if (!Msf::has_signature(file)) return "it is not a PDB";
  const Msf msf(file);
  const Guid guid = msf.stream(info_stream, "PDB info stream").read<Guid>(12);
  // Tools that add to a finished PDB raise the age in its info stream, but not this one.
  const uint32_t age = msf.stream(dbi_stream, "DBI stream").u32(8);
  if (guid == wanted.guid && age == wanted.age) return std::nullopt;
  return format("it is of another build (id {} age {}, not {} age {})", guid.text(), age,
                wanted.guid.text(), wanted.age);
}

PdbFile::PdbFile(Input file, std::string needed_by, Environment environment)
    : file_(std::move(file)),
      msf_(file_.bytes),
      dbi_(msf_.stream(dbi_stream, "DBI stream")),
      documents_(std::move(needed_by), environment) {
  read_stream_names();
  Cursor parts(dbi_, dbi_header_size);
  read_modules(parts.take(dbi_.u32(24)));
  contributions_ = parts.take(dbi_.u32(28));
  // The section map, the file list, the type servers and the edit-and-continue names.
  for (const uint64_t size_at : {32, 36, 40, 52}) parts.skip(dbi_.u32(size_at));
  optional_streams_ = parts.take(dbi_.u32(48));
}

// A buffer of names, then a hash table: its size and capacity, two bit sets, and the entries.
void PdbFile::read_stream_names() {
  Cursor info(msf_.stream(info_stream, "PDB info stream"), 28);
  const Bytes names = info.take(info.u32());
  const uint32_t count = info.u32();
  info.skip(4);
  for (int bit_set = 0; bit_set < 2; ++bit_set) info.skip(uint64_t{4} * info.u32());
  uint64_t name_bytes = 0;
  for (uint32_t i = info.checked_count(count, 8); i > 0; --i) {
    const std::string_view name = names.c_string(info.u32());
    name_bytes += name.size();
    if (name_bytes > names.size()) info.fail("the names of streams overlap");
    stream_numbers_[name] = info.u32();
  }
}

void PdbFile::read_modules(Bytes list) {
  std::vector<Bytes> headers;
  std::vector<bool> stream_is_taken(no_stream);
  for (Cursor cursor(list); !cursor.at_end(); cursor.align(4)) {
    headers.push_back(cursor.take(module_header_size));
    cursor.c_string();  // the module's name
    cursor.c_string();  // its object file or library
    if (const uint16_t stream = headers.back().u16(34); stream != no_stream) {
      if (stream_is_taken[stream]) cursor.fail("two modules share a stream");
      stream_is_taken[stream] = true;
    }
  }
  modules_ = std::vector<ModuleEntry>(headers.size());
  for (size_t i = 0; i < headers.size(); ++i) modules_[i].header = headers[i];
}

const PdbModule& PdbFile::module(size_t index) const {
  if (index >= modules_.size()) throw_damaged("the PDB has no module {}", index);
  const ModuleEntry& entry = modules_[index];
  return *entry.module.get([&] {
    const uint16_t number = entry.header.u16(34);
    if (number == no_stream) return std::make_unique<PdbModule>(*this, Bytes(), Bytes());
    Cursor stream(msf_.stream(number, "PDB module"));
    const Bytes symbols = stream.take(entry.header.u32(36));
    stream.skip(entry.header.u32(40));  // lines in a format that compilers left in 2002
    return std::make_unique<PdbModule>(*this, symbols, stream.take(entry.header.u32(44)));
  });
}

Bytes PdbFile::global_symbols() const { return msf_.stream(dbi_.u16(20), "PDB symbols"); }

Bytes PdbFile::optional_stream(unsigned index, const char* label) const {
  const uint64_t at = uint64_t{2} * index;
  return msf_.stream(optional_streams_.has(at, 2) ? optional_streams_.u16(at) : no_stream, label);
}

Bytes PdbFile::named_stream(std::string_view name, const char* label) const {
  const auto entry = stream_numbers_.find(name);
  return entry == stream_numbers_.end() ? Bytes().named(label) : msf_.stream(entry->second, label);
}

const SourceFile* PdbFile::document(uint32_t name_offset, Checksum checksum) const {
  constexpr uint64_t names_header_size = 12;
  DocumentRecord record{.checksum = checksum};
  record.path = named_stream("/names", "PDB names").c_string(names_header_size + name_offset);

  // Managed compilers keep a file's checksum and text in a stream of its own: the GUIDs of the
  // language, vendor, document type and hash algorithm, two sizes, and then those bytes.
  const std::string stream_name = "/src/files/" + llvm::StringRef(record.path).lower();
  if (Cursor source(named_stream(stream_name, "PDB source file"), 3 * sizeof(Guid));
      !source.at_end()) {
    const Checksum::Kind kind = Checksum::kind_of(source.read<Guid>());
    const uint32_t checksum_size = source.u32();
    const uint32_t text_size = source.u32();
    if (kind != Checksum::Kind::none) {
      record.checksum = {kind, source.take(checksum_size)};
      record.embedded = source.take(text_size);
    }
  }

  const SourceLink& link = source_link_.get([&] {
    const Bytes managed = named_stream("sourcelink", "Source Link");
    return SourceLink(managed.empty() ? named_stream("sourcelink$1", "Source Link") : managed);
  });
  record.url = link.url_of(record.path);
  return documents_.add(std::move(record));
}

}  // namespace aotscope
