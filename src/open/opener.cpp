#include "open/opener.h"

#include <filesystem>

#include "art/open.h"
#include "container/elf.h"
#include "native/open.h"
#include "nativeaot/open.h"
#include "open/bundle_image.h"
#include "r2r/open.h"

namespace aotscope {
namespace {

using ImagePtr = std::shared_ptr<const Image>;

bool is_webassembly(Bytes file) {
  return file.chars().starts_with(std::string_view("\0asm", 4)) || file.chars().starts_with("WbIL");
}

bool is_native_container(Bytes file) {
  return PeFile::has_signature(file) || ElfFile::has_signature(file) ||
         MachOFile::has_signature(file);
}

// Null if the file holds no managed code.
ImagePtr open_managed(const Input& input, Environment environment) {
  if (ImagePtr image = art::open(input, environment)) return image;
  if (!is_native_container(input.bytes)) return nullptr;
  ImagePtr image;
  if (PeFile::has_signature(input.bytes)) image = r2r::open_pe(input, environment);
  if (MachOFile::has_signature(input.bytes)) image = r2r::open_macho(input, environment);
  if (!image) image = nativeaot::open(input, environment);
  if (image) return image;
  if (std::optional<Bundle> bundle = Bundle::find_in(input)) {
    return std::make_shared<BundleImage>(std::move(*bundle), environment);
  }
  return nullptr;
}

[[noreturn]] void refuse(Bytes file) {
  if (file.empty()) throw_unusable("the file is empty");
  if (is_webassembly(file)) throw_unusable("is a WebAssembly module, which is not supported");
  if (file.chars().starts_with("dex\n") || file.chars().starts_with("PK\3\4")) {
    throw_unusable("is bytecode or an archive; an app's machine code is in its .odex or .oat file");
  }
  if (is_native_container(file))
    throw_unusable("is a native program or library, with no managed code");
  throw_unusable("is not a .NET or Android image: it is no PE, ELF or Mach-O file");
}

ImagePtr open_bundle_entry(const std::string& path, Environment environment) {
  for (size_t mark = path.find('!'); mark != std::string::npos; mark = path.find('!', mark + 1)) {
    if (std::error_code missing; !std::filesystem::is_regular_file(path.substr(0, mark), missing))
      continue;
    std::optional<Bundle> bundle = Bundle::find_in(Input::map(path.substr(0, mark)));
    if (!bundle) throw_unusable("what precedes the '!' is not a single-file bundle");
    return std::make_shared<BundleImage>(std::move(*bundle), environment)
        ->member(path.substr(mark + 1));
  }
  return nullptr;
}

template <typename Open>
auto naming_errors(const std::string& path, Open open) {
  try {
    return open();
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace

ImagePtr open_image(const std::string& path, Environment environment, NativeFiles native_files) {
  if (std::error_code missing;
      path.find('!') != std::string::npos && !std::filesystem::exists(path, missing)) {
    if (ImagePtr entry = naming_errors(path, [&] { return open_bundle_entry(path, environment); }))
      return entry;
  }
  return open_image(naming_errors(path, [&] { return Input::map(path); }), environment,
                    native_files);
}

ImagePtr open_image(const Input& input, Environment environment, NativeFiles native_files) {
  return naming_errors(input.path, [&] {
    if (ImagePtr image = open_managed(input, environment)) return image;
    if (native_files == NativeFiles::refuse || !is_native_container(input.bytes))
      refuse(input.bytes);
    return native::open_image(input, environment);
  });
}

ImagePtr open_if_managed(const std::string& path, Environment environment) {
  return naming_errors(path, [&] { return open_managed(Input::map(path), environment); });
}

}  // namespace aotscope
