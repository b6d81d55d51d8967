#include "art/dex_set.h"

#include <algorithm>
#include <map>

#include "container/zip.h"
#include "dex/spelling.h"

namespace aotscope::art {
namespace {

// A later dex file of an archive has "!classes2.dex" after the path; before Android 8.1, ':'.
std::string_view archive_path(std::string_view location) {
  const std::string_view name = file_name(location);
  const size_t mark = name.find_last_of("!:");
  return mark == std::string_view::npos ? location
                                        : location.substr(0, location.size() - name.size() + mark);
}

std::optional<ZipEntry> entry_with(uint32_t checksum, Bytes archive) {
  for (const ZipEntry& entry : zip_entries(archive)) {
    if (entry.crc == checksum && entry.name.ends_with(".dex")) return entry;
  }
  return std::nullopt;
}

}  // namespace

std::string_view FoundDex::method_name(uint32_t method) const {
  if (method >= file.method_count()) throw_damaged("the dex file has no method {}", method);
  const NameCache& names = method_names_.get([&] { return NameCache(file.method_count()); });
  return names.get(method, [&](Text& out) { dex::spell_method(file, method, out); });
}

DexSet::DexSet(const Input& input, const OatFile& oat, Environment environment)
    : input_(input), oat_(oat), environment_(environment), files_(oat.records().size()) {
  std::map<uint32_t, uint32_t> firsts;
  for (const DexRecord& record : oat.records()) {
    const uint32_t key = oat.version().has_dex_inside() ? record.dex_offset : record.checksum;
    first_copies_.push_back(firsts.try_emplace(key, first_copies_.size()).first->second);
  }
}

const FoundDex* DexSet::find(uint32_t index) const {
  if (index >= files_.size()) return nullptr;
  index = first_copies_[index];
  const auto open = [&] {
    std::unique_ptr<FoundDex> found;
    environment_.diagnostics.attempt(input_.path, [&] {
      if (std::optional<Input> input = locate(index)) {
        found = std::make_unique<FoundDex>(std::move(*input));
      }
    });
    if (found && found->file.class_damage()) {
      environment_.diagnostics.damage(found->input.path, *found->file.class_damage());
    }
    return found;
  };
  return files_[index].get(open).get();
}

bool DexSet::may_be_quickened() const {
  if (oat_.version().has_dex_inside()) return oat_.setting("compiler-filter") != "verify-none";
  return vdex_file_.ready() && VdexFile(vdex().found->bytes).quickening_bytes != 0;
}

// On a device the file lies in ISA/ or in oat/ISA/ under the folder of its jar.
DexSet::Search DexSet::search(FileRequest request) const {
  Search out{.name = request.names.front()};
  request.on_miss = [&](std::string details) {
    if (out.refusal.empty()) out.refusal = std::move(details);
  };
  const std::string_view own_name = file_name(input_.path);
  std::string folder = input_.path.substr(0, input_.path.size() - own_name.size());
  if (folder.empty()) folder = "./";
  for (int level = 0; level < 3 && !out.found; ++level, folder += "../") {
    out.places.push_back(folder);
    request.needed_by = folder + std::string(own_name);
    out.found = environment_.resolver.find(request);
  }
  if (request.recorded_path.starts_with('/')) out.places.push_back(request.recorded_path);
  return out;
}

const DexSet::Search& DexSet::vdex() const {
  return vdex_.get([&] {
    const std::string_view name = file_name(input_.path);
    return search(
        {.names = {format("{}.vdex", name.substr(0, name.rfind('.')))},
         .mismatch = [&](const Input& file) -> std::optional<std::string> {
           const VdexFile vdex(file.bytes);
           if (!std::ranges::equal(vdex.checksums, oat_.records(), {}, {}, &DexRecord::checksum)) {
             return "its dex checksums are those of another build";
           }
           if (vdex.dex_files.empty()) return "it holds no dex files";
           return std::nullopt;
         }});
  });
}

DexSet::Search DexSet::archive(const DexRecord& record) const {
  const std::string_view path = archive_path(record.location);
  return search({.names = {std::string(file_name(path))},
                 .recorded_path = std::string(path),
                 .mismatch = [&](const Input& file) -> std::optional<std::string> {
                   const bool matches = dex::DexFile::has_signature(file.bytes)
                                            ? dex::DexFile(file.bytes).checksum() == record.checksum
                                            : entry_with(record.checksum, file.bytes).has_value();
                   if (matches) return std::nullopt;
                   return "its dex checksums are those of another build";
                 }});
}

std::optional<Input> DexSet::locate(uint32_t index) const {
  const DexRecord& record = oat_.records()[index];
  if (oat_.version().has_dex_inside()) {
    return Input{input_.path, oat_.data().from(record.dex_offset), input_.owner};
  }
  const bool is_in_vdex = record.dex_offset != 0;
  if (is_in_vdex && vdex().found) {
    const Input& file = *vdex().found;
    const VdexFile& parts = vdex_file_.get([&] { return VdexFile(file.bytes); });
    return Input{file.path, parts.dex_files.at(index), file.owner};
  }
  const Search jar = archive(record);
  if (jar.found) {
    if (dex::DexFile::has_signature(jar.found->bytes)) return jar.found;
    return read_zip_entry(*jar.found, entry_with(record.checksum, jar.found->bytes).value());
  }

  std::string message = is_in_vdex && !vdex().refusal.empty() ? vdex().refusal : jar.refusal;
  if (!message.empty()) message += "; ";
  message += format("no matching {}{} was found in",
                    is_in_vdex ? vdex().name + " or " : std::string(), jar.name);
  for (const std::string& place : jar.places) message += format(" {},", place);
  environment_.diagnostics.warn(
      input_.path, message +
                       " or any --symbols folder; without it, methods have no lines, and only "
                       "the names in the symbol table");
  return std::nullopt;
}

}  // namespace aotscope::art
