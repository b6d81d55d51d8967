#include "open/android.h"

#include <charconv>

#include "art/open.h"
#include "art/thread_fields.h"
#include "base/limits.h"

namespace aotscope {

ThreadNames read_thread_names(const std::string& source, const Cpu& cpu) {
  unsigned version = 0;
  const char* end = source.data() + source.size();
  const bool is_version = std::from_chars(source.data(), end, version).ptr == end;
  try {
    art::ThreadFields fields =
        is_version ? art::ThreadFields::of_version(version, cpu.pointer_size)
                   : art::ThreadFields::parse(Input::map(source).bytes.chars(), cpu.pointer_size);
    return {art::thread_register(cpu.arch),
            [fields = std::move(fields)](uint32_t offset) { return fields.at(offset); }};
  } catch (const Error& error) {
    throw error.within(source);
  }
}

std::vector<Input> extract_dex_files(const Image& image, Diagnostics& diagnostics) {
  const std::string& path = image.identity().path;
  const auto* holder = dynamic_cast<const art::DexHolder*>(&image);
  if (holder == nullptr) throw_unusable("{}: is no OAT or vdex file of a supported version", path);
  std::vector<Input> files;
  uint64_t bytes = 0;
  for (uint32_t index = 0; index < holder->dex_count(); ++index) {
    const dex::DexFile* file = holder->dex_at(index);
    if (file == nullptr) continue;
    std::vector<uint8_t> contents = file->standalone();
    // Compact dex files each get a copy of the data that they share.
    bytes += contents.size();
    if (bytes > Limits::inflated_size) throw_damaged("{}: the dex files are too large", path);
    files.push_back(Input::adopt(format("classes{}.{}", index == 0 ? "" : std::to_string(index + 1),
                                        file->is_compact() ? "cdex" : "dex"),
                                 std::move(contents)));
    if (file->is_compact()) {
      diagnostics.warn(path, "its dex is compact dex, which few tools besides ART's own can read");
    }
  }
  if (files.empty()) throw_unusable("{}: its dex files are not in it, but in its jar or apk", path);
  if (holder->may_be_quickened()) {
    diagnostics.warn(path, "its bytecode is as ART stored it, perhaps with quickened instructions");
  }
  return files;
}

}  // namespace aotscope
