#include "debuginfo/document.h"

#include <algorithm>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/MD5.h>
#include <llvm/Support/SHA1.h>
#include <llvm/Support/SHA256.h>

#include "base/escape.h"
#include "base/inflate.h"

namespace aotscope {
namespace {

// Git changes line endings on checkout, which changes the checksum but moves no line or column.
std::string with_other_line_endings(std::string_view text) {
  const bool has_crlf = text.find("\r\n") != std::string_view::npos;
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (has_crlf && text.substr(i, 2) == "\r\n") continue;
    if (!has_crlf && text[i] == '\n') out += '\r';
    out += text[i];
  }
  return out;
}

std::string decode_text(Bytes contents) {
  const std::string_view text = contents.chars();
  if (text.starts_with("\xff\xfe")) return to_utf8(contents.from(2));
  return std::string(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

}  // namespace

Checksum::Kind Checksum::kind_of(const Guid& algorithm) {
  const std::string name = algorithm.text();
  if (name == "8829d00f-11b8-4213-878b-770e8597ac16") return Kind::sha256;
  if (name == "ff1816ec-aa5e-4d10-87f7-6f4963833460") return Kind::sha1;
  if (name == "406ea660-64cf-4c82-b6f0-42d48172a799") return Kind::md5;
  return Kind::none;
}

bool Checksum::matches(std::string_view contents) const {
  const llvm::ArrayRef data(reinterpret_cast<const uint8_t*>(contents.data()), contents.size());
  switch (kind) {
    case Kind::md5:
      return std::ranges::equal(llvm::MD5::hash(data), digest.span());
    case Kind::sha1:
      return std::ranges::equal(llvm::SHA1::hash(data), digest.span());
    case Kind::sha256:
      return std::ranges::equal(llvm::SHA256::hash(data), digest.span());
    case Kind::none:
      break;
  }
  return false;
}

struct Documents::Document : SourceFile {
  const Documents* owner = nullptr;
  Checksum checksum;
  Bytes embedded;
  Lazy<std::optional<std::string>> text;
};

Documents::Documents(std::string needed_by, Environment environment)
    : needed_by_(std::move(needed_by)), environment_(environment) {}

Documents::~Documents() = default;

const SourceFile* Documents::add(DocumentRecord record) const {
  if (record.path.size() > longest_path) throw_damaged("a source file's path is too long");
  const std::lock_guard lock(mutex_);
  if (const auto known = by_path_.find(record.path); known != by_path_.end()) {
    return known->second.get();
  }
  auto document = std::make_unique<Document>();
  document->path = std::move(record.path);
  document->url = std::move(record.url);
  document->owner = this;
  document->checksum = record.checksum;
  document->embedded = record.embedded.named("embedded source");
  const std::string_view key = document->path;
  return by_path_.emplace(key, std::move(document)).first->second.get();
}

std::optional<std::string_view> Documents::text_of(const SourceFile& file) {
  const auto& document = static_cast<const Document&>(file);
  return document.text.get([&] {
    const Documents& owner = *document.owner;
    std::optional<std::string> text;
    owner.environment_.diagnostics.attempt(owner.needed_by_, [&] { text = owner.load(document); });
    return text;
  });
}

std::optional<std::string> Documents::load(const Document& document) const {
  if (!document.embedded.empty()) {
    const uint32_t size = document.embedded.u32(0);
    const Bytes contents = document.embedded.from(4);
    if (size == 0) return decode_text(contents);
    return decode_text(Bytes(inflate(Compression::deflate, contents, size), "embedded source"));
  }
  SourceRequest request{.needed_by = needed_by_, .recorded_path = document.path};
  if (document.checksum.kind != Checksum::Kind::none && !document.checksum.digest.empty()) {
    request.mismatch = [&](const Input& candidate) -> std::optional<std::string> {
      const std::string_view contents = candidate.bytes.chars();
      if (document.checksum.matches(contents) ||
          document.checksum.matches(with_other_line_endings(contents))) {
        return std::nullopt;
      }
      return "its checksum is not that of the file that was compiled";
    };
  }
  const std::optional<Input> file = environment_.resolver.find_source(request);
  return file ? std::optional(decode_text(file->bytes)) : std::nullopt;
}

}  // namespace aotscope
