#include "debuginfo/debug_section.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/BinaryFormat/ELF.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/format.h"
#include "base/inflate.h"
#include "base/limits.h"
#include "container/elf.h"
#include "container/macho.h"

namespace aotscope {
namespace {

constexpr uint64_t head_size = 32 << 10;

// No more than deflate could hold in as many bytes, which real tables stay far below.
uint64_t plausible_size(Bytes stream) {
  return std::min<uint64_t>(Limits::inflated_size, stream.size() * 1032);
}

}  // namespace

DebugSection::DebugSection(const ElfFile& file, const char* name) : name_(name) {
  namespace elf = llvm::ELF;
  if (const ElfFile::Section* section = file.section(name)) {
    stored_ = section->bytes.named(name);
    size_ = stored_.size();
    if ((section->flags & elf::SHF_COMPRESSED) == 0 || stored_.empty()) return;
    const uint32_t type = stored_.u32(0);
    encoding_ = type == elf::ELFCOMPRESS_ZLIB   ? Encoding::zlib
                : type == elf::ELFCOMPRESS_ZSTD ? Encoding::zstd
                                                : Encoding::unknown;
    size_ = stored_.pointer(file.pointer_size(), file.pointer_size());
    stored_ = stored_.from(uint64_t{3} * file.pointer_size());
  } else if (const ElfFile::Section* old = file.section(format(".z{}", name + 1))) {
    // GNU's older form: "ZLIB", then the size with its high byte first.
    encoding_ = Encoding::zlib;
    size_ = __builtin_bswap64(old->bytes.named(name).u64(4));
    stored_ = old->bytes.named(name).from(12);
  }
  if (size_ > plausible_size(stored_)) stored_.fail(0, "claims to inflate beyond belief");
}

DebugSection::DebugSection(const MachOFile& file, const char* name) : name_(name) {
  constexpr size_t longest_name = 16;
  if (const auto* section = file.section(format("__{}", name + 1).substr(0, longest_name))) {
    stored_ = section->bytes.named(name);
    size_ = stored_.size();
  }
}

Bytes DebugSection::all() const {
  if (encoding_ == Encoding::plain) return stored_.named(name_);
  return {all_.get([&] { return inflate_all(); }), name_};
}

Bytes DebugSection::through(uint64_t offset) const {
  if (encoding_ != Encoding::zlib || offset >= head_size / 2 || size_ <= head_size) return all();
  return {head_.get([&] { return inflate_head(); }), name_};
}

std::string_view DebugSection::string_at(uint64_t offset) const {
  const std::string_view rest = through(offset).from(offset).chars();
  const size_t end = rest.find('\0');
  return end != std::string_view::npos ? rest.substr(0, end) : all().c_string(offset);
}

std::vector<uint8_t> DebugSection::inflate_all() const {
  if (encoding_ == Encoding::zlib) return inflate(Compression::zlib, stored_, size_);
  if (encoding_ == Encoding::unknown) stored_.fail(0, "is compressed in an unknown way");
  std::vector<uint8_t> out(size_);
  if (ZSTD_decompress(out.data(), out.size(), stored_.data(), stored_.size()) != size_) {
    stored_.fail(0, "the compressed data is corrupt");
  }
  return out;
}

// libdeflate is the faster, but only zlib can stop early.
std::vector<uint8_t> DebugSection::inflate_head() const {
  std::vector<uint8_t> out(head_size);
  uLongf size = head_size;
  if (uncompress(out.data(), &size, stored_.data(), stored_.size()) != Z_BUF_ERROR ||
      size != head_size) {
    stored_.fail(0, "the compressed data is corrupt");
  }
  return out;
}

std::vector<uint8_t> mini_debug_info(const ElfFile& file) {
  const ElfFile::Section* section = file.section(".gnu_debugdata");
  if (section == nullptr || section->bytes.empty()) return {};
  const Bytes stored = section->bytes.named(".gnu_debugdata");

  constexpr uint64_t decoder_memory = 256 << 20;
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret status = lzma_stream_decoder(&stream, decoder_memory, 0);
  const auto release = llvm::make_scope_exit([&] { lzma_end(&stream); });
  stream.next_in = stored.data();
  stream.avail_in = stored.size();
  std::vector<uint8_t> out;
  while (status == LZMA_OK && out.size() < plausible_size(stored)) {
    out.resize(std::min(plausible_size(stored), 2 * out.size() + 4 * stored.size()));
    stream.next_out = out.data() + stream.total_out;
    stream.avail_out = out.size() - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status != LZMA_STREAM_END) stored.fail(0, "the compressed data is corrupt");
  out.resize(stream.total_out);
  return out;
}

}  // namespace aotscope
