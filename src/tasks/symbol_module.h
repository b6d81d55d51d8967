#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "image/resolver.h"
#include "tasks/method_names.h"
#include "tasks/symbolizer.h"

namespace aotscope {

// An image with all that `symbolize` and `trace` ask of it. Safe to query from many threads.
class SymbolModule {
 public:
  SymbolModule(std::shared_ptr<const Image> image, Environment environment)
      : image_(std::move(image)),
        environment_(environment),
        symbolizer_(*image_, environment.diagnostics) {}

  const Image& image() const { return *image_; }
  const Symbolizer& symbolizer() const { return symbolizer_; }
  // The native code in the same file, or null.
  const SymbolModule* native_part() const;
  // The same, if the address is in one of its functions and outside the managed code.
  const SymbolModule* native_part_at(Rva address) const;
  // What an address in this file is looked up in: itself, or a bundle's host. Null if the file has
  // no machine code.
  const SymbolModule* code() const;
  // Those of a bundle.
  const std::vector<std::shared_ptr<const SymbolModule>>& members() const;
  // See MethodNames::find.
  std::vector<uint32_t> find(std::string_view name, MethodNames::Scope scope) const;
  // As code(), but warns, once, if there is none.
  const SymbolModule* expect_code() const;

 private:
  std::shared_ptr<const Image> image_;
  Environment environment_;
  Symbolizer symbolizer_;
  Lazy<std::unique_ptr<const SymbolModule>> native_part_;
  Lazy<std::vector<std::shared_ptr<const SymbolModule>>> members_;
  Lazy<MethodNames> names_[2];  // by scope
};

// Throws an Error that names the file, as open_image does.
using ImageOpener = std::function<std::shared_ptr<const Image>(const std::string& path)>;

// The files that requests and logs name. A file is opened once, however its path is spelled, and
// only those used last stay open, so that memory is flat on an endless stream of names. Safe to
// call from many threads.
class ModuleCache {
 public:
  using Pointer = std::shared_ptr<const SymbolModule>;

  struct Entry {
    Pointer module;
    std::string error;  // why there is no module
    bool is_damaged = false;
  };

  ModuleCache(ImageOpener open, Environment environment)
      : open_(std::move(open)), environment_(environment) {}

  Diagnostics& diagnostics() const { return environment_.diagnostics; }

  // Adds a module that is already open, for good. False if its file has been added before.
  bool keep(Pointer module);
  Entry try_open(std::string_view path);
  // Also tells Diagnostics of a file that can't be opened.
  Entry open(std::string_view path);

 private:
  struct Slot {
    Entry entry;
    uint64_t last_use = 0;
  };

  const std::string& key_of(const std::string& path);

  ImageOpener open_;
  Environment environment_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> keys_;  // by path, to save system calls
  std::unordered_map<std::string, Pointer> kept_;
  std::unordered_map<std::string, Slot> slots_;
  uint64_t uses_ = 0;
};

// Whether a name ends as those of programs and libraries do.
bool has_module_extension(std::string_view name);

}  // namespace aotscope
