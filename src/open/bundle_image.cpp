#include "open/bundle_image.h"

#include "container/macho.h"
#include "image/extents.h"
#include "r2r/open.h"

namespace aotscope {
namespace {

std::string_view type_name(Bundle::FileType type) {
  constexpr std::string_view names[] = {"other",        "assembly",       "native",
                                        "dependencies", "runtime-config", "symbols"};
  const auto index = static_cast<size_t>(type);
  return names[index < std::size(names) ? index : 0];
}

}  // namespace

BundleImage::BundleImage(Bundle bundle, Environment environment)
    : Image({.path = bundle.file().path,
             .kind = "bundle",
             .format_version = bundle.version(),
             .why_no_code =
                 "is a bundle with no precompiled assembly: it has no managed machine code"}),
      bundle_(std::move(bundle)),
      outside_(environment),
      inside_{*this, environment.diagnostics},
      slots_(bundle_.entries().size()) {
  for (size_t i = 0; i < slots_.size(); ++i)
    by_file_name_.emplace(file_name(bundle_.entries()[i].path), i);
}

const Input& BundleImage::input_of(size_t entry) const {
  return slots_[entry].input.get([&] { return bundle_.read(bundle_.entries()[entry]); });
}

std::shared_ptr<const Image> BundleImage::image_of(size_t entry) const {
  const auto& image = slots_[entry].image.get([&]() -> std::shared_ptr<const Image> {
    const Input& input = input_of(entry);
    if (PeFile::has_signature(input.bytes)) return r2r::open_pe(input, inside_);
    return MachOFile::has_signature(input.bytes) ? r2r::open_macho(input, inside_) : nullptr;
  });
  // A member keeps the whole bundle alive, since that is its resolver.
  return image ? std::shared_ptr<const Image>(shared_from_this(), image.get()) : nullptr;
}

std::vector<std::shared_ptr<const Image>> BundleImage::members() const {
  std::vector<std::shared_ptr<const Image>> images;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Bundle::Entry& entry = bundle_.entries()[i];
    if (entry.type > Bundle::FileType::native_binary) continue;
    outside_.diagnostics.attempt(format("{}!{}", identity().path, entry.path), [&] {
      if (auto image = image_of(i)) images.push_back(std::move(image));
    });
  }
  return images;
}

std::shared_ptr<const Image> BundleImage::member(std::string_view path) const {
  const auto& entries = bundle_.entries();
  const auto found = std::ranges::find(entries, path, &Bundle::Entry::path);
  if (found == entries.end())
    throw_unusable("the bundle has no such entry; 'dump FILE entries' lists them");
  std::shared_ptr<const Image> image = image_of(found - entries.begin());
  if (!image) throw_unusable("is not a .NET assembly");
  return image;
}

size_t BundleImage::method_count() const {
  size_t count = 0;
  for (const auto& image : members()) {
    outside_.diagnostics.attempt(image->identity().path, [&] { count += image->method_count(); });
  }
  return count;
}

void BundleImage::describe(Row& out) const {
  const auto& entries = bundle_.entries();
  out.add("bundle_id", bundle_.id()).add("entries", entries.size());
  out.add("compressed", std::ranges::any_of(entries, &Bundle::Entry::compressed_size));
}

void BundleImage::list_extents(FileExtents& out) const {
  out.file = bundle_.file().bytes;
  out.members = members();
  uint64_t start = out.file.size();
  uint64_t end = 0;
  for (const Bundle::Entry& entry : bundle_.entries()) {
    const uint64_t stored = entry.compressed_size != 0 ? entry.compressed_size : entry.size;
    out.add(out.file.clipped(entry.offset, stored), ExtentKind::packed_files, entry.path);
    start = std::min(start, entry.offset);
    end = std::max(end, entry.offset + stored);
  }
  out.add(out.file.slice(0, start), ExtentKind::native_code, "host");
  out.add(out.file.clipped(end, UINT64_MAX), ExtentKind::headers, "bundle manifest");
}

std::vector<Table> BundleImage::tables() const {
  const auto list_entries = [this](const RowSink& sink) {
    for (const Bundle::Entry& entry : bundle_.entries()) {
      Row row;
      row.add("offset", entry.offset).add("size", entry.size);
      if (entry.compressed_size != 0) row.add("compressed_size", entry.compressed_size);
      sink(row.add("type", type_name(entry.type)).add("path", entry.path));
    }
  };
  return {{"entries", "The files in a single-file bundle", list_entries}};
}

std::optional<Input> BundleImage::find(const FileRequest& request) {
  for (const std::string& name : request.names) {
    for (auto [at, end] = by_file_name_.equal_range(file_name(name)); at != end; ++at) {
      std::optional<Input> found;
      outside_.diagnostics.attempt(identity().path, [&] {
        const Input& input = input_of(at->second);
        if (!request.mismatch || !request.mismatch(input)) found = input;
      });
      if (found) return found;
    }
  }
  return outside_.resolver.find(request);
}

std::optional<Input> BundleImage::find_source(const SourceRequest& request) {
  return outside_.resolver.find_source(request);
}

}  // namespace aotscope
