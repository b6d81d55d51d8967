#include "art/vdex_file.h"

#include "base/cursor.h"
#include "base/error.h"
#include "dex/dex_file.h"

namespace aotscope::art {
namespace {

void read_checksums(Cursor& cursor, uint64_t count, VdexFile& out) {
  out.checksums.resize(cursor.checked_count(count, 4));
  for (uint32_t& checksum : out.checksums) checksum = cursor.u32();
}

// `gap` bytes precede each.
void read_dex_files(Cursor cursor, size_t gap, VdexFile& out) {
  for (size_t i = 0; i < out.checksums.size(); ++i) {
    cursor.align(4);
    cursor.skip(gap);
    out.dex_files.push_back(cursor.rest());
    cursor.skip(dex::DexFile(cursor.rest()).header().size());
  }
}

// 006 and 010.
void read_one_header(Cursor& cursor, VdexFile& out) {
  const uint32_t count = cursor.u32();
  const uint32_t dex_bytes = cursor.u32();
  out.verifier_bytes = cursor.u32();
  out.quickening_bytes = cursor.u32();
  read_checksums(cursor, count, out);
  if (dex_bytes != 0) read_dex_files(cursor, 0, out);
}

// 019 and 021: the dex files have a header and a version of their own.
void read_two_headers(Cursor& cursor, VdexFile& out) {
  const bool has_dex = cursor.take(4).chars().substr(0, 3) != "000";
  const uint32_t count = cursor.u32();
  out.verifier_bytes = cursor.u32();
  if (out.version >= "021") cursor.skip(8);  // the sizes of two strings about the class path
  read_checksums(cursor, count, out);
  if (!has_dex) return;
  cursor.skip(8);  // the sizes of the dex files and of their shared data
  out.quickening_bytes = cursor.u32();
  read_dex_files(cursor, 4, out);
}

void read_sections(Cursor& cursor, VdexFile& out) {
  enum Kind : uint32_t { checksums, dex_files, verifier, known_kinds };
  struct Section {
    uint32_t kind;
    uint32_t offset;
    uint32_t size;
  };
  Section sections[known_kinds] = {};
  for (uint32_t left = cursor.u32(); left > 0; --left) {
    const auto section = cursor.read<Section>();
    if (section.kind < known_kinds) sections[section.kind] = section;
  }
  out.verifier_bytes = sections[verifier].size;
  cursor.seek(sections[checksums].offset);
  read_checksums(cursor, sections[checksums].size / 4, out);
  cursor.seek(sections[dex_files].offset);
  if (sections[dex_files].size != 0) read_dex_files(cursor, 0, out);
}

}  // namespace

VdexFile::VdexFile(Bytes file) {
  if (!has_signature(file)) throw_unusable("it is not a vdex file");
  Cursor cursor(file.named("vdex header"), 4);
  version = cursor.take(4).chars().substr(0, 3);
  if (version == "006" || version == "010") {
    read_one_header(cursor, *this);
  } else if (version == "019" || version == "021") {
    read_two_headers(cursor, *this);
  } else if (version == "027") {
    read_sections(cursor, *this);
  } else {
    throw_unusable("vdex version {} is not supported; 006, 010, 019, 021 and 027 are", version);
  }
}

}  // namespace aotscope::art
